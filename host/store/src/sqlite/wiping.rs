//! A layer over SQLite's file access that blanks the unused middle of each page on its way into the database.
//!
//! `secure_delete` zeroes a deleted row, but not the copies that it left in other pages when it moved. SQLite's own remedy
//! is `VACUUM`, which holds up every write for as long as copying the whole store takes.

#![allow(unsafe_code, reason = "a VFS can be made only through SQLite's C interface")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use libsqlite3_sys::{
    SQLITE_OK, SQLITE_OPEN_MAIN_DB, sqlite3_file, sqlite3_io_methods, sqlite3_vfs, sqlite3_vfs_find,
    sqlite3_vfs_register,
};

use super::page::gap;

/// What a connection asks for.
pub(super) const NAME: &CStr = c"remit";

/// Lies after the system's own part of an open file, which then points to it.
#[repr(C)]
struct Layer {
    methods: sqlite3_io_methods,
    below: sqlite3_io_methods,
}

unsafe extern "C" fn write(file: *mut sqlite3_file, bytes: *const c_void, length: c_int, offset: i64) -> c_int {
    // SAFETY: only `open` points a file here, by its `Layer`, whose methods below are complete. SQLite passes `length`
    // bytes, and to a database it writes one whole page at a time.
    unsafe {
        let below = &(*(*file).pMethods.cast::<Layer>()).below;
        let (page, mut size) = (std::slice::from_raw_parts(bytes.cast::<u8>(), length as usize), 0);
        let write = |page: &[u8]| below.xWrite.unwrap_unchecked()(file, page.as_ptr().cast(), length, offset);
        // The file's size takes a system call, so it is asked for last.
        if gap(page, 0).is_none_or(|gap| page[gap].iter().fold(0, |any, byte| any | byte) == 0) {
            return write(page);
        }
        let status = below.xFileSize.unwrap_unchecked()(file, &mut size);
        let mut wiped = page.to_vec();
        wiped[gap(page, (size.max(offset) / i64::from(length)) as u64).unwrap_or_default()].fill(0);
        if status == SQLITE_OK { write(&wiped) } else { status }
    }
}

unsafe extern "C" fn open(
    _: *mut sqlite3_vfs,
    name: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    opened_as: *mut c_int,
) -> c_int {
    // SAFETY: the default VFS is the one that `register` copied, and `file` has the room that it asked for beyond that
    // one's, whose size keeps pointers aligned. A file that has opened has methods.
    unsafe {
        let system = sqlite3_vfs_find(null());
        let status = (*system).xOpen.unwrap_unchecked()(system, name, file, flags, opened_as);
        if status == SQLITE_OK && flags & SQLITE_OPEN_MAIN_DB != 0 {
            let (below, layer) = (*(*file).pMethods, file.byte_add((*system).szOsFile as usize).cast::<Layer>());
            layer.write(Layer { methods: sqlite3_io_methods { xWrite: Some(write), ..below }, below });
            (*file).pMethods = layer.cast();
        }
        status
    }
}

/// Lets connections ask for it. Call it once.
pub(super) fn register() {
    // SAFETY: there is always a default VFS, and SQLite is given a copy that lives for ever.
    unsafe {
        let system = *sqlite3_vfs_find(null());
        let size = system.szOsFile + size_of::<Layer>() as c_int;
        let wiping =
            sqlite3_vfs { zName: NAME.as_ptr(), szOsFile: size, xOpen: Some(open), pNext: null_mut(), ..system };
        sqlite3_vfs_register(Box::leak(Box::new(wiping)), 0);
    }
}
