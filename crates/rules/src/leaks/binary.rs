//! Finds the runs of text inside a blob.

use std::ops::Range;

/// Random bytes make shorter runs all the time.
pub const MIN_RUN: usize = 6;
/// Random bytes may spell a shorter original.
const MIN_UNIQUE_BYTES: usize = 8;
/// How many characters of a format's tags and lengths may cling to each end of a text.
const MAX_CLINGING: usize = 2;
/// About this much of each end of a long run is searched again without those characters.
const CLINGING_REACH: usize = 96;

/// Whether the text at `span` is too long to be chance, or follows its own length, as it does in
/// most binary formats. Avro doubles a length, and MessagePack and CBOR add a tag to it.
pub fn is_deliberate(bytes: &[u8], span: &Range<usize>) -> bool {
    let length = span.len();
    let is_length = |byte: &u8| {
        [length, 2 * length, 0xa0 + length, 0x60 + length].contains(&usize::from(*byte))
    };
    length >= MIN_UNIQUE_BYTES || bytes[..span.start].last().is_some_and(is_length)
}

/// The blob as text, if all of it is text.
pub fn as_text(bytes: &[u8]) -> Option<&str> {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let text = str::from_utf8(bytes).ok()?;
    (!bytes.iter().any(is_binary)).then_some(text)
}

/// Each run of UTF-8 without control characters, and where it starts.
pub fn runs(bytes: &[u8]) -> impl Iterator<Item = (usize, &str)> {
    let offset_of = |run: &str| run.as_ptr().addr() - bytes.as_ptr().addr();
    bytes
        .utf8_chunks()
        .map(|chunk| chunk.valid())
        .filter(|valid| valid.len() >= MIN_RUN)
        .flat_map(|valid| valid.split(|c: char| c.is_ascii_control()))
        .filter(|run| run.len() >= MIN_RUN)
        .map(move |run| (offset_of(run), run))
}

/// The run without a character or two at its ends, where those are part of a word. They may be a
/// format's tags and lengths, which are often letters by chance.
pub fn trimmings(run: &str) -> impl Iterator<Item = Range<usize>> {
    let is_inside_word = |position: &usize| {
        let (before, after) = run.split_at(*position);
        before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)
    };
    let positions = || run.char_indices().map(|(position, _)| position);
    let starts = positions()
        .skip(1)
        .take(MAX_CLINGING)
        .filter(is_inside_word);
    let ends = positions().rev().take(MAX_CLINGING).filter(is_inside_word);

    let trimmings = starts.chain([0]).flat_map(move |start| {
        let ends = ends.clone().chain([run.len()]);
        ends.filter_map(move |end| trimming(run, start..end))
    });
    trimmings.filter(|range| range.len() >= MIN_RUN)
}

/// Of a long run only the trimmed end is searched again, up to a space.
fn trimming(run: &str, range: Range<usize>) -> Option<Range<usize>> {
    let is_long = run.len() > 2 * CLINGING_REACH;
    let bytes = run.as_bytes();
    let is_space = |position: &usize| bytes[*position] == b' ';

    match (range.start > 0, range.end < run.len()) {
        (false, false) => None,
        _ if !is_long => Some(range),
        (true, true) => None,
        (true, false) => {
            let end = (CLINGING_REACH..range.end).find(is_space);
            Some(range.start..end.unwrap_or(range.end))
        }
        (false, true) => {
            let start = (0..range.end - CLINGING_REACH).rfind(is_space);
            Some(start.unwrap_or(0)..range.end)
        }
    }
}
