//! Takes numbers and runs of bytes from a buffer. Each method gives None if the buffer ends too soon.

use std::ops::Range;

use bytes::Bytes;
use cassmask_model::{row::Raw, vint};

/// Where a value lies in a buffer.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    #[inline(always)]
    pub fn raw(self, buffer: &Bytes) -> Raw {
        Raw::within(buffer, &buffer[self.range()])
    }
}

pub struct Parser<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Parser<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::starting_at(bytes, 0)
    }

    #[inline]
    pub fn starting_at(bytes: &'a [u8], position: usize) -> Self {
        Self { bytes, position }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.position
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.position == self.bytes.len()
    }

    #[inline]
    pub fn span(&mut self, length: usize) -> Option<Span> {
        let start = self.position;
        let end = start.checked_add(length)?;
        if end > self.bytes.len() {
            return None;
        }
        self.position = end;
        Some(Span { start, end })
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.bytes.get(self.span(length)?.range())
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.bytes.get(self.position).copied()
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        let byte = self.peek()?;
        self.position += 1;
        Some(byte)
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    #[inline]
    pub fn i64(&mut self) -> Option<i64> {
        self.array().map(i64::from_be_bytes)
    }

    #[inline]
    pub fn vint(&mut self) -> Option<u64> {
        let first = self.peek()?;
        if first < 0x80 {
            self.position += 1;
            return Some(first.into());
        }

        let mut rest = &self.bytes[self.position..];
        let number = vint::take(&mut rest)?;
        self.position = self.bytes.len() - rest.len();
        Some(number)
    }

    #[inline]
    pub fn length(&mut self) -> Option<usize> {
        self.vint()?.try_into().ok()
    }

    /// A value of this fixed width, or else one that follows its length.
    #[inline]
    pub fn value(&mut self, width: Option<usize>) -> Option<Span> {
        let length = match width {
            Some(width) => width,
            None => self.length()?,
        };
        self.span(length)
    }

    /// Bytes that follow their length as a vint.
    pub fn vint_bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    /// Bytes that follow their length as a u16.
    pub fn short_bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.u16()?;
        self.take(length.into())
    }
}
