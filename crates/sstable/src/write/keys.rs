//! The two sketches of a file's partition keys: the Bloom filter, and the estimate of their number.

/// Ten bits and five hashes for each key give Cassandra's default chance of a false positive.
pub const FILTER_CHANCE: f64 = 0.01;
const BITS_PER_KEY: usize = 10;
const HASH_COUNT: u32 = 5;

/// The estimate is a HyperLogLog++. Compaction merges those of all files, so the parameters must be Cassandra's.
const PRECISION: u32 = 13;
const SPARSE_PRECISION: u8 = 25;
const REGISTERS: usize = 1 << PRECISION;
const REGISTER_BITS: usize = 5;
const REGISTERS_PER_WORD: usize = 6;

pub struct KeySketches {
    /// The filter's size depends on the number of keys, so their hashes wait here.
    hashes: Vec<[i64; 2]>,
    registers: Vec<u8>,
}

impl KeySketches {
    pub fn new() -> Self {
        Self {
            hashes: Vec::new(),
            registers: vec![0; REGISTERS],
        }
    }

    #[inline]
    pub fn memory(&self) -> usize {
        self.hashes.capacity() * size_of::<[i64; 2]>() + REGISTERS
    }

    #[inline]
    pub fn add(&mut self, key: &[u8], murmur3: [i64; 2]) {
        self.hashes.push(murmur3);

        let hash = murmur2(key);
        let register = &mut self.registers[(hash >> (64 - PRECISION)) as usize];
        let run_length = (hash << PRECISION).leading_zeros() as u8 + 1;
        *register = run_length.min((1 << REGISTER_BITS) - 1).max(*register);
    }

    /// The bytes of Filter.db.
    pub fn filter(&self) -> Vec<u8> {
        let words = self.hashes.len() * BITS_PER_KEY / 64 + 1;
        let bit_count = 64 * words as u64;

        let mut out = Vec::with_capacity(8 + 8 * words);
        out.extend(HASH_COUNT.to_be_bytes());
        out.extend((words as u32).to_be_bytes());
        out.resize(8 + 8 * words, 0);

        let bits = &mut out[8..];
        for &[step, mut hash] in &self.hashes {
            for _ in 0..HASH_COUNT {
                let bit = hash.unsigned_abs() % bit_count;
                bits[(bit / 8) as usize] |= 1 << (bit % 8);
                hash = hash.wrapping_add(step);
            }
        }
        out
    }

    /// The part of Statistics.db by which compaction sizes the filter of its result.
    pub fn cardinality(&self) -> Vec<u8> {
        const VERSION: i32 = 2;
        const DENSE_FORM: u8 = 0;

        let mut sketch = Vec::new();
        sketch.extend((-VERSION).to_be_bytes());
        sketch.extend([PRECISION as u8, SPARSE_PRECISION, DENSE_FORM]);

        // The length comes in groups of seven bits, the lowest first.
        let length = 4 * REGISTERS.div_ceil(REGISTERS_PER_WORD);
        sketch.extend([length as u8 | 0x80, (length >> 7) as u8]);
        for registers in self.registers.chunks(REGISTERS_PER_WORD) {
            let highest_first = registers.iter().rev();
            let word =
                highest_first.fold(0, |word, value| word << REGISTER_BITS | u32::from(*value));
            sketch.extend(word.to_be_bytes());
        }

        [&(sketch.len() as u32).to_be_bytes()[..], &sketch].concat()
    }
}

/// The 64-bit Murmur2 of Cassandra, which takes the bytes after the last whole word as signed.
fn murmur2(key: &[u8]) -> u64 {
    const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;
    let mix = |word: u64| word ^ word >> 47;

    let (words, tail) = key.as_chunks();
    let mut hash = FACTOR.wrapping_mul(key.len() as u64);
    for word in words {
        let word = mix(u64::from_le_bytes(*word).wrapping_mul(FACTOR));
        hash = (hash ^ word.wrapping_mul(FACTOR)).wrapping_mul(FACTOR);
    }

    if !tail.is_empty() {
        for (position, byte) in tail.iter().enumerate() {
            hash ^= (i64::from(*byte as i8) as u64) << (8 * position);
        }
        hash = hash.wrapping_mul(FACTOR);
    }
    mix(mix(hash).wrapping_mul(FACTOR))
}
