//! Where a mask's randomness comes from. The output is fixed by BLAKE3 and this file, and by no other library.

use cassmask_model::{cql::Value, row::Cell};

use super::{MaskError, document::Trail, limits};

/// What a mask may know besides its input.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The values of `hash_columns` if `hashed`; else the primary key and the column's name.
    pub(crate) material: &'a [u8],
    pub(crate) hashed: bool,
    /// Tells apart the matches inside one value.
    pub(crate) position: u64,
    /// The row as earlier rules left it, and as it was read.
    pub(crate) cells: &'a [Cell],
    pub(crate) originals: &'a [Cell],
    pub(crate) trail: Option<&'a Trail<'a>>,
    /// Another mask in the series masks the whole value, so a slice that misses leaves no original behind.
    pub(super) is_covered: bool,
    /// The work done on this cell so far.
    pub(super) work: &'a std::cell::Cell<usize>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(
        material: &'a [u8],
        hashed: bool,
        cells: &'a [Cell],
        originals: &'a [Cell],
        work: &'a std::cell::Cell<usize>,
    ) -> Self {
        Self {
            material,
            hashed,
            position: 0,
            cells,
            originals,
            trail: None,
            is_covered: false,
            work,
        }
    }

    pub(super) fn count_work(&self, amount: usize) -> Result<(), MaskError> {
        let work = self.work.get().saturating_add(amount);
        self.work.set(work);
        if work <= limits::BASE_WORK {
            return Ok(());
        }

        let row_bytes: usize = self.originals.iter().map(Cell::size).sum();
        if work > limits::BASE_WORK + row_bytes * limits::WORK_PER_BYTE {
            return Err(MaskError::TooMuchWork);
        }
        Ok(())
    }

    /// The context of the `index`th match inside this value.
    pub(super) fn at(&self, index: usize) -> Self {
        Self {
            position: self
                .position
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .wrapping_add(index as u64),
            ..*self
        }
    }

    /// A context that draws from `material` alone.
    pub(super) fn hashing<'b>(&self, material: &'b [u8]) -> Context<'b>
    where
        'a: 'b,
    {
        Context {
            material,
            hashed: true,
            position: 0,
            ..*self
        }
    }

    /// For a mask that makes a value up.
    pub(super) fn draw(&self, key: &[u8; 32]) -> Draw {
        Draw::new(key, self.position, self.material)
    }

    /// For a mask that transforms `value`.
    pub(super) fn draw_from(&self, key: &[u8; 32], value: &Value) -> Draw {
        if self.hashed {
            self.draw(key)
        } else {
            Draw::new(key, u64::MAX, value.text().as_bytes())
        }
    }
}

pub(super) struct Draw {
    stream: blake3::OutputReader,
    block: [[u8; 8]; 8],
    used: usize,
}

impl Draw {
    fn new(key: &[u8; 32], position: u64, material: &[u8]) -> Self {
        let stream = blake3::Hasher::new_keyed(key)
            .update(&position.to_be_bytes())
            .update(material)
            .finalize_xof();
        Self {
            stream,
            block: [[0; 8]; 8],
            used: 8,
        }
    }

    fn next(&mut self) -> u64 {
        if self.used == self.block.len() {
            self.stream.fill(self.block.as_flattened_mut());
            self.used = 0;
        }
        self.used += 1;
        u64::from_be_bytes(self.block[self.used - 1])
    }

    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.next()) * bound as u128) >> 64) as usize
    }

    /// From `low` to `high`, both included.
    pub fn between(&mut self, low: i128, high: i128) -> i128 {
        let wide = u128::from(self.next()) << 64 | u128::from(self.next());
        low.wrapping_add_unsigned(
            high.abs_diff(low)
                .checked_add(1)
                .map_or(wide, |span| wide % span),
        )
    }

    /// Like `between`, but not `old` unless there is nothing else.
    pub fn other_than(&mut self, old: i128, low: i128, high: i128) -> i128 {
        if low == high || !(low..=high).contains(&old) {
            return self.between(low, high);
        }
        let drawn = self.between(low, high - 1);
        drawn + i128::from(drawn >= old)
    }

    /// From 0, included, to 1.
    pub fn fraction(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn digit(&mut self) -> char {
        char::from(b'0' + self.below(10) as u8)
    }
}
