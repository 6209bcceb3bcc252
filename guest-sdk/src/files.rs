//! The functions of a granted mount. Paths are relative to the mount.

use crate::Failure;

#[doc(hidden)]
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "the bindings are in the agent's crate")]
macro_rules! __read_files {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as reader;

        /// A whole file.
        pub fn read(path: &str) -> Result<Vec<u8>, $crate::Failure> {
            reader::read(path, 0, None)
        }

        /// At most `length` bytes of a file, from `offset`.
        pub fn read_range(path: &str, offset: u64, length: u64) -> Result<Vec<u8>, $crate::Failure> {
            reader::read(path, offset, Some(length))
        }

        /// A whole UTF-8 file, without its byte-order mark.
        pub fn read_to_string(path: &str) -> Result<String, $crate::Failure> {
            $crate::__private::text(path, read(path)?)
        }

        /// The entries of a directory, in name order.
        pub fn list(path: &str) -> Result<$crate::Listing, $crate::Failure> {
            reader::list(path, None)
        }

        /// The entries at any depth below a directory that match `glob`, such as `*.rs`.
        pub fn find(path: &str, glob: &str) -> Result<$crate::Listing, $crate::Failure> {
            reader::list(path, Some(glob))
        }

        /// The lines that match a regular expression, in a file or the files below a directory.
        pub fn search(path: &str, pattern: &str, glob: Option<&str>) -> Result<$crate::Hits, $crate::Failure> {
            reader::search(path, pattern, glob)
        }

        /// The kind and size of what is at `path`.
        pub fn stat(path: &str) -> Result<$crate::Entry, $crate::Failure> {
            reader::stat(path)
        }
    };
}

#[doc(hidden)]
#[macro_export]
#[allow(clippy::crate_in_macro_def, reason = "the bindings are in the agent's crate")]
macro_rules! __write_files {
    ($($import:ident)::+) => {
        use crate::__bindings::$($import)::+ as writer;

        /// Creates or replaces a whole file in one step, creating the directories above it.
        pub fn write(path: &str, contents: impl AsRef<[u8]>) -> Result<(), $crate::Failure> {
            writer::write(path, contents.as_ref())
        }

        /// Removes a file or an empty directory.
        pub fn remove(path: &str) -> Result<(), $crate::Failure> {
            writer::remove(path)
        }
    };
}

/// The bytes of the file at `path`, as text.
pub fn text(path: &str, bytes: Vec<u8>) -> Result<String, Failure> {
    match String::from_utf8(bytes) {
        Ok(text) => Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text)),
        Err(_) => {
            Err(Failure { denied: false, code: "not_text".into(), message: format!("`{path}` is not UTF-8 text") })
        }
    }
}
