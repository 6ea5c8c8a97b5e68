//! Text as the daemon and its clients both read and word it.

use std::{
    fmt::Display,
    fs::File,
    io::{self, Read},
    path::Path,
    time::Duration,
};

use crate::Finding;

pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// The bytes of a file that a user named.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than {} MiB",
            MAX_FILE_BYTES >> 20
        )));
    }
    Ok(bytes)
}

/// The text of a user's file: UTF-8, or UTF-16 behind its byte order mark.
pub fn decode(file: &str, bytes: &[u8]) -> Result<String, Finding> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let readable = text
            .split(char::REPLACEMENT_CHARACTER)
            .next()
            .unwrap_or_default();
        let line = readable.matches('\n').count() + 1;
        return Err(Finding::error("the file is not UTF-8 text")
            .at(format!("{file}:{line}"))
            .hint("save it as UTF-8"));
    }
    Ok(text.into_owned())
}

/// `1 row`, `2,000 rows`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    let ending = if number == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", grouped(number))
}

/// A number with its thousands set apart.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `90s` as `1m 30s`. Days are the largest unit, since a month has no fixed length.
pub fn duration(duration: Duration) -> String {
    let days = duration.as_secs() / 86_400;
    let rest = duration - Duration::from_secs(days * 86_400);
    match (days, rest.is_zero()) {
        (0, _) => humantime::format_duration(rest).to_string(),
        (_, true) => format!("{days}d"),
        (_, false) => format!("{days}d {}", humantime::format_duration(rest)),
    }
}

/// `a, b, c`.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let texts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(", ")
}

/// Whether a character could move the cursor, recolour a terminal or reorder a line.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with everything unprintable escaped, except line ends.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c != '\n' && is_unprintable(c) {
            safe.extend(c.escape_default())
        } else {
            safe.push(c)
        }
    }
    safe
}

/// The text as one word of a command that a person may paste into a shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.,:/@+=".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_utf8_or_marked_utf16() {
        for saved in [
            &b"Zo\xc3\xab"[..],
            b"\xef\xbb\xbfZo\xc3\xab",
            b"\xff\xfeZ\0o\0\xeb\0",
            b"\xfe\xff\0Z\0o\0\xeb",
        ] {
            assert_eq!(decode("f", saved).unwrap(), "Zoë");
        }
        assert_eq!(
            decode("f", b"name\nZo\xeb\n").unwrap_err().place.unwrap(),
            "f:2"
        );
    }

    #[test]
    fn text_stays_text() {
        assert_eq!(
            printable("a\x1b[2J\r\nb\u{202e}"),
            "a\\u{1b}[2J\\r\nb\\u{202e}"
        );
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
        assert_eq!(shell_word(""), "''");
        assert_eq!(count(1_002_003, "row"), "1,002,003 rows");
    }
}
