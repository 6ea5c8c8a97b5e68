//! Where a mask's randomness comes from. BLAKE3 and this file fix the output, and no other library.

/// A stream of random numbers. The order and number of a mask's draws are part of its output.
pub(super) struct Draw {
    stream: blake3::OutputReader,
    block: [[u8; 8]; 8],
    used: usize,
}

impl Draw {
    pub fn new(key: &[u8; 32], position: u64, material: &[u8]) -> Self {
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

        let word = self.block[self.used];
        self.used += 1;
        u64::from_be_bytes(word)
    }

    /// A number from 0 up to `bound`, which is excluded.
    pub fn below(&mut self, bound: usize) -> usize {
        let scaled = u128::from(self.next()) * bound as u128;
        (scaled >> 64) as usize
    }

    /// A number from `low` to `high`, both included.
    pub fn between(&mut self, low: i128, high: i128) -> i128 {
        let upper_half = u128::from(self.next());
        let lower_half = u128::from(self.next());
        let wide = upper_half << 64 | lower_half;

        let distance = match high.abs_diff(low).checked_add(1) {
            Some(span) => wide % span,
            None => wide,
        };
        low.wrapping_add_unsigned(distance)
    }

    /// Like `between`, but not `old` unless there is nothing else.
    pub fn other_than(&mut self, old: i128, low: i128, high: i128) -> i128 {
        if low == high || !(low..=high).contains(&old) {
            return self.between(low, high);
        }

        let drawn = self.between(low, high - 1);
        if drawn >= old { drawn + 1 } else { drawn }
    }

    /// From 0, included, to 1.
    pub fn fraction(&mut self) -> f64 {
        (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn digit(&mut self) -> char {
        char::from(b'0' + self.below(10) as u8)
    }
}
