//! Finds the runs of text inside a blob.

/// Random bytes often make shorter runs, which would match short originals by chance.
pub const MIN_RUN: usize = 8;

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
