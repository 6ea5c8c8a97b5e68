//! The bytes of one value.

use std::{fmt, ops::Deref};

use bytes::Bytes;

/// Most values are shorter than this.
const SHORT_BYTES: usize = 48;

/// A short value lies in its cell, and a long one shares the buffer that it was read from. Sharing takes two atomic
/// operations, which cost more than a short copy.
#[derive(Clone)]
pub struct Raw(Form);

#[derive(Clone)]
enum Form {
    Short {
        length: usize,
        /// What follows the value in here has no meaning.
        room: [u8; SHORT_BYTES],
    },
    Long(Bytes),
}

impl Raw {
    /// `part` must be a slice of `buffer`.
    #[inline(always)]
    pub fn within(buffer: &Bytes, part: &[u8]) -> Self {
        let length = part.len();
        let start = part.as_ptr().addr().wrapping_sub(buffer.as_ptr().addr());

        // A copy of a fixed size needs no call.
        match buffer.get(start..).and_then(<[u8]>::first_chunk) {
            Some(&room) if length <= SHORT_BYTES => Self(Form::Short { length, room }),
            _ => Self(Form::Long(buffer.slice_ref(part))),
        }
    }
}

impl Default for Raw {
    fn default() -> Self {
        Bytes::new().into()
    }
}

impl AsRef<[u8]> for Raw {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for Raw {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Form::Short { length, room } => &room[..(*length).min(SHORT_BYTES)],
            Form::Long(bytes) => bytes,
        }
    }
}

impl<T: Into<Bytes>> From<T> for Raw {
    #[inline]
    fn from(bytes: T) -> Self {
        Self(Form::Long(bytes.into()))
    }
}

impl PartialEq for Raw {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Raw {}

impl fmt::Debug for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Raw({} bytes)", self.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_buffer_reads_as_it_stands() {
        let buffer: Bytes = (0..120).collect();

        for start in 0..=buffer.len() {
            for end in start..=buffer.len() {
                let part = &buffer[start..end];
                let raw = Raw::within(&buffer, part);
                assert_eq!(&*raw, part);
                assert_eq!(raw, Raw::from(part.to_vec()));
            }
        }
    }
}
