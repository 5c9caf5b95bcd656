//! The shape of a payload, without the values in it, any of which may be a secret.

/// The most that is shown of text.
const TEXT_BYTES: usize = 200;
/// The most that is shown of binary data: enough to tell its format.
const BINARY_BYTES: usize = 4;
/// A number is shown if it has at most so many digits on each side of its point. A PIN has more.
const DIGITS: usize = 3;
const MASK: &str = "***";
const QUOTES: [char; 2] = ['"', '\''];
/// What stands between a key and its value.
const ASSIGNS: [char; 2] = [':', '='];

/// The start of `payload`: its keys, punctuation and short numbers, or its first bytes in hexadecimal.
pub fn of(payload: &[u8]) -> String {
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let start = |bytes: usize| &payload[..payload.len().min(bytes)];
    let (text, shown) = if start(TEXT_BYTES).iter().any(is_control) {
        let digits: Vec<_> = start(BINARY_BYTES).iter().map(|byte| format!("{byte:02x}")).collect();
        (digits.join(" "), BINARY_BYTES)
    } else {
        (mask(&String::from_utf8_lossy(start(TEXT_BYTES))), TEXT_BYTES)
    };
    if payload.len() > shown { text + "…" } else { text }
}

fn mask(text: &str) -> String {
    let (mut shape, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let (token, after) = rest.split_at(token_length(first, rest));
        let is_element = shape.ends_with('<') && text.trim_start().starts_with('<');
        if is_punctuation(first) || is_element || is_key(&shape, after) || is_harmless(token) {
            shape += token;
        } else if QUOTES.contains(&first) {
            shape += &format!("{first}{MASK}{first}");
        } else {
            shape += MASK;
        }
        rest = after;
    }
    shape
}

fn is_punctuation(letter: char) -> bool {
    letter.is_whitespace() || "{}[]<>,;:=&|".contains(letter)
}

/// The length of the mark, quoted text or word with which `text` starts.
fn token_length(first: char, text: &str) -> usize {
    if is_punctuation(first) {
        return first.len_utf8();
    }
    if !QUOTES.contains(&first) {
        return text.find(is_punctuation).unwrap_or(text.len());
    }
    let mut letters = text.char_indices().skip(1);
    while let Some((at, letter)) = letters.next() {
        if letter == first {
            return at + 1;
        } else if letter == '\\' {
            letters.next();
        }
    }
    text.len()
}

/// Whether what stands between these two texts is given a value, and is not one itself. The `=`
/// that ends base64 gives none.
fn is_key(before: &str, after: &str) -> bool {
    let value = after.trim_start().strip_prefix(ASSIGNS).map(str::trim_start);
    !before.trim_end().ends_with(ASSIGNS)
        && value.is_some_and(|value| !value.is_empty() && !value.starts_with('='))
}

fn is_harmless(word: &str) -> bool {
    let is_short = |part: &str| part.len() <= DIGITS && part.bytes().all(|b| b.is_ascii_digit());
    ["true", "false", "null", "/"].contains(&word)
        || word.trim_start_matches('-').splitn(2, '.').all(is_short)
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_punctuation_and_short_numbers_are_all_that_is_shown() {
        for (payload, shape) in [
            (r#"{"ssid":"plant","password":"hunter2"}"#, r#"{"ssid":"***","password":"***"}"#),
            (r#"{"a":[-61.2,null,"12"],"pin":1234}"#, r#"{"a":[-61.2,null,"***"],"pin":***}"#),
            (r#"{"a":"{\"b\":\"c\"}",'d':'e:f'}"#, r#"{"a":"***",'d':'***'}"#),
            (r#"{"cut":"sesa"#, r#"{"cut":"***""#),
            ("user=me;pw=p@ss!7;key=c2/Vj=;x: 1", "user=***;pw=***;key=***=;x: 1"),
            ("url=mqtt://me:sesame@host", "url=***:***:***"),
            ("Bearer c2VjcmV0==", "*** ***=="),
            (r#"<r pw="a b"><k>温度</k></r>"#, r#"<r pw="***"><k>***</k></r>"#),
            ("\x01\x02pwsesame", "01 02 70 77…"),
        ] {
            assert_eq!(super::of(payload.as_bytes()), shape);
        }
    }
}
