//! Names inside topics, and filters that overlap.

use std::borrow::Cow;
use std::fmt::Write;

use crate::ingest::topic::matches;

/// Slashes of a name that stay topic levels. Mosquitto hangs up on a topic of over 200 levels.
const MOST_LEVELS: usize = 64;

/// A name as part of a topic: `+`, `#`, `%` and whatever else a broker may refuse is
/// percent-encoded.
pub fn escape(name: &str) -> Cow<'_, str> {
    let plain = |byte: u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'+' | b'#' | b'%');
    if name.len() <= MOST_LEVELS && name.bytes().all(plain) {
        return Cow::Borrowed(name);
    }
    let mut escaped = String::with_capacity(name.len());
    let mut levels = 0;
    for c in name.chars() {
        levels += usize::from(c == '/');
        let noncharacter = matches!(c, '\u{fdd0}'..='\u{fdef}') || u32::from(c) & 0xfffe == 0xfffe;
        let too_deep = c == '/' && levels > MOST_LEVELS;
        if matches!(c, '+' | '#' | '%') || c.is_control() || noncharacter || too_deep {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                write!(escaped, "%{byte:02X}").expect("a String takes any text");
            }
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

/// An [escaped](escape) name as one level of at most so many `bytes`, for a broker with narrow
/// limits. One that is too long ends in `~` and a hash.
pub fn flatten(escaped: &str, bytes: usize) -> String {
    let mut level = escaped.replace('/', "%2F");
    if level.len() > bytes {
        let hash = format!("~{:016x}", xxhash_rust::xxh64::xxh64(escaped.as_bytes(), 0));
        level.truncate(level.floor_char_boundary(bytes.saturating_sub(hash.len())));
        level.push_str(&hash);
    }
    level
}

/// The name that [`escape`] gave this text for.
pub fn unescape(text: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy()
}

/// Whether every topic that matches the filter `narrow` also matches the filter `wide`.
fn covers(wide: &str, narrow: &str) -> bool {
    // Read as a topic, a last `#` would pass for the one level that a `+` takes.
    matches(wide, narrow) && !wide.split('/').zip(narrow.split('/')).any(|pair| pair == ("+", "#"))
}

/// The filters that no other covers. A broker may deliver once for each filter that matches.
pub fn widest(filters: &[String]) -> Vec<String> {
    let mut kept: Vec<String> = Vec::new();
    for filter in filters {
        if !kept.iter().any(|wide| covers(wide, filter)) {
            kept.retain(|narrow| !covers(filter, narrow));
            kept.push(filter.clone());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_is_reversible() {
        for (name, escaped) in [
            ("plant/pump 1", "plant/pump 1"),
            ("温度/1", "温度/1"),
            ("a+b#100%\n", "a%2Bb%23100%25%0A"),
            ("\u{85}\u{ffff}", "%C2%85%EF%BF%BF"),
        ] {
            assert_eq!(escape(name), escaped);
            assert_eq!(unescape(escaped), name);
        }
        let deep = "a/".repeat(300);
        assert_eq!(escape(&deep).matches('/').count(), MOST_LEVELS);
        assert_eq!(unescape(&escape(&deep)), deep);
    }

    #[test]
    fn a_flattened_name_is_one_level_that_fits_and_stays_distinct() {
        assert_eq!(unescape(&flatten(&escape("a/b+"), 100)), "a/b+");
        let [one, other] = ["1", "2"].map(|end| flatten(&("温度/".repeat(50) + end), 100));
        assert!(one != other && one.len() <= 100 && !one.contains('/'), "{one}");
    }

    #[test]
    fn covered_filters_are_left_out() {
        let filters = ["a/b", "a/+", "a/+", "c/+", "c/#", "+/x/y", "$SYS/x/y"].map(String::from);
        assert_eq!(widest(&filters), ["a/+", "c/#", "+/x/y", "$SYS/x/y"]);
    }
}
