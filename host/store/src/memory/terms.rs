//! Turns text into the terms of the full-text index, alike for both databases.
//!
//! A term is a digest of a scope and a word. So a search reads only its own scope's postings, however
//! much the others hold, and nothing that a person types can be query syntax.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_script::{Script, UnicodeScript};

use super::place::Scope;

const MAX_QUERY_WORDS: usize = 64;
/// As many as the longest text of spaced words has, and as many as a `tsvector` holds.
const MAX_RECORD_WORDS: usize = 32_768;
/// Rarity is measured over the whole index, so within one scope these would count as much as any word.
const COMMON: &str = "a an and are as at be but by can did do does for from had has have he her his how i if in is it \
    me my of on or our s she so t that the their them they this to was we were what when where which who why will with you your";

/// Whether `c` is of a script in which words are not set apart, or are not set apart from their endings.
fn is_unspaced(c: char) -> bool {
    use Script::*;
    !c.is_ascii()
        && (c == 'ー' || matches!(c.script(), Han | Hiragana | Katakana | Hangul | Thai | Lao | Khmer | Myanmar))
}

/// Whether `c` is a mark that people leave out when they type: an accent, or a Hebrew or Arabic vowel point.
fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{65f}' | '\u{670}')
        && is_combining_mark(c)
}

/// Unicode does not take these letters apart.
fn plain(c: char) -> char {
    match c {
        'ς' => 'σ',
        'ł' => 'l',
        'ø' => 'o',
        'đ' => 'd',
        'ı' => 'i',
        c => c,
    }
}

/// The words of `text`, without case or accents. Unspaced text gives each pair of characters, and
/// with `singles`, each character too.
fn words(text: &str, singles: bool) -> Vec<String> {
    let unaccented = text.nfkd().flat_map(char::to_lowercase).filter(|c| !is_accent(*c));
    let folded: String = unaccented.nfc().map(plain).collect();
    let chars: Vec<char> = folded.replace('ß', "ss").chars().collect();
    let runs = chars.split(|c| !c.is_alphanumeric() && !is_combining_mark(*c));
    let mut words = Vec::new();
    for run in runs.flat_map(|run| run.chunk_by(|left, right| is_unspaced(*left) == is_unspaced(*right))) {
        if is_unspaced(run[0]) && run.len() > 1 {
            words.extend(run.windows(2).chain(run.windows(1).filter(|_| singles)).map(String::from_iter));
        } else {
            words.push(String::from_iter(run));
        }
    }
    words
}

fn stems(words: Vec<String>) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    words.iter().map(|word| stemmer.stem(word).into_owned()).collect()
}

/// The words that a record is found by.
pub(super) fn of_record(text: &str) -> Vec<String> {
    stems(words(text, true).into_iter().take(MAX_RECORD_WORDS).collect())
}

/// The words that a query looks for. Common ones count only where it has no others.
pub(super) fn of_query(text: &str) -> Vec<String> {
    let (common, telling): (Vec<_>, _) =
        words(text, false).into_iter().partition(|word| COMMON.split(' ').any(|common| common == word));
    let mut seen = std::collections::HashSet::new();
    let words = stems(if telling.is_empty() { common } else { telling });
    words.into_iter().filter(|word| seen.insert(word.clone())).take(MAX_QUERY_WORDS).collect()
}

/// The term for `word` in one tier of one scope.
pub(super) fn term(scope: Scope, tier: &str, word: &str) -> String {
    const_hex::encode(&scope.lookup(&[tier, "word", word])[..8])
}
