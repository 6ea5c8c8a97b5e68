//! Java's modified UTF-8, which encodes each UTF-16 unit by itself, and NUL in two bytes.

use super::Malformed;

pub fn encode(text: &str) -> Vec<u8> {
    let continuation = |bits: u16| 0x80 | (bits & 0x3f) as u8;

    let mut bytes = Vec::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match unit {
            0x01..=0x7f => bytes.push(unit as u8),
            0 | 0x80..=0x7ff => bytes.extend([0xc0 | (unit >> 6) as u8, continuation(unit)]),
            _ => bytes.extend([
                0xe0 | (unit >> 12) as u8,
                continuation(unit >> 6),
                continuation(unit),
            ]),
        }
    }
    bytes
}

/// Half a surrogate pair, which Java allows in a string and Rust does not, becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Result<String, Malformed> {
    const NOT_TEXT: Malformed = Malformed::Unexpected("byte in a string");

    let mut units = Vec::with_capacity(bytes.len());
    let mut bytes = bytes.iter().copied();
    while let Some(first) = bytes.next() {
        let (bits, continuations) = match first {
            0x00..=0x7f => (first, 0),
            0xc0..=0xdf => (first & 0x1f, 1),
            0xe0..=0xef => (first & 0x0f, 2),
            _ => return Err(NOT_TEXT),
        };

        let mut unit = u16::from(bits);
        for _ in 0..continuations {
            let Some(byte @ 0x80..=0xbf) = bytes.next() else {
                return Err(NOT_TEXT);
            };
            unit = (unit << 6) | u16::from(byte & 0x3f);
        }
        units.push(unit);
    }
    Ok(String::from_utf16_lossy(&units))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_has_the_bytes_that_java_gives_it() {
        for (text, bytes) in [
            ("", &b""[..]),
            ("a\0", b"a\xc0\x80"),
            ("é€", b"\xc3\xa9\xe2\x82\xac"),
            ("😀", b"\xed\xa0\xbd\xed\xb8\x80"),
        ] {
            assert_eq!(encode(text), bytes);
            assert_eq!(decode(bytes).unwrap(), text);
        }
    }

    #[test]
    fn every_character_comes_back() {
        let text: String = ('\0'..=char::MAX).collect();
        assert!(decode(&encode(&text)).unwrap() == text);
    }

    #[test]
    fn bytes_that_java_never_writes_are_refused() {
        for bytes in [&b"\x80"[..], b"\xc3", b"\xe2\x82a", b"\xf0\x9f\x98\x80"] {
            assert!(decode(bytes).is_err(), "{bytes:?}");
        }
    }
}
