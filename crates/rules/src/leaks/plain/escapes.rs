//! Decodes one percent or JSON escape, also where a text was escaped more than once.

/// How many backslashes a JSON escape has inside three levels of JSON text.
const MAX_BACKSLASHES: usize = 7;
/// How many times a percent sign may itself be escaped.
const MAX_PERCENT_LEVELS: usize = 2;

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
pub fn decode(bytes: &[u8]) -> Option<(char, usize)> {
    let mut rest = bytes;
    let c = if bytes.starts_with(b"%") {
        take_percent_character(&mut rest)?
    } else {
        take_json_character(&mut rest)?
    };
    Some((c, bytes.len() - rest.len()))
}

fn take_percent_character(rest: &mut &[u8]) -> Option<char> {
    let mut encoded = [take_percent_byte(rest)?, 0, 0, 0];
    let length = (encoded[0].leading_ones() as usize).clamp(1, encoded.len());
    for byte in &mut encoded[1..length] {
        *byte = take_percent_byte(rest)?;
    }
    str::from_utf8(&encoded[..length]).ok()?.chars().next()
}

fn take_percent_byte(rest: &mut &[u8]) -> Option<u8> {
    *rest = rest.strip_prefix(b"%")?;
    let mut byte = take_hex(rest, 2)?;
    for _ in 0..MAX_PERCENT_LEVELS {
        if byte == u32::from(b'%') {
            byte = take_hex(rest, 2).unwrap_or(byte);
        }
    }
    Some(byte as u8)
}

fn take_json_character(rest: &mut &[u8]) -> Option<char> {
    match take_escape_letter(rest)? {
        b'n' | b'r' | b't' => Some(' '),
        b'b' | b'f' => Some('\0'),
        letter @ (b'"' | b'/' | b'\'') => Some(letter.into()),
        b'u' => {
            let first = take_hex(rest, 4)?;
            char::from_u32(first).or_else(|| take_low_surrogate(rest, first))
        }
        _ => None,
    }
}

fn take_low_surrogate(rest: &mut &[u8], high: u32) -> Option<char> {
    if take_escape_letter(rest)? != b'u' {
        return None;
    }
    let pair = [high as u16, take_hex(rest, 4)? as u16];
    char::decode_utf16(pair).next()?.ok()
}

/// Takes the backslashes and the byte after them.
fn take_escape_letter(rest: &mut &[u8]) -> Option<u8> {
    let leading = rest.iter().take(MAX_BACKSLASHES);
    let backslashes = leading.take_while(|byte| **byte == b'\\').count();
    if backslashes == 0 {
        return None;
    }

    *rest = &rest[backslashes..];
    rest.split_off_first().copied()
}

/// Takes nothing unless all the digits are there.
fn take_hex(rest: &mut &[u8], digits: usize) -> Option<u32> {
    let mut number = 0;
    for byte in rest.get(..digits)? {
        number = number * 16 + char::from(*byte).to_digit(16)?;
    }
    *rest = &rest[digits..];
    Some(number)
}
