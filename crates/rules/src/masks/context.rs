//! What a mask may know besides its input, and which of that its draws depend on.

use cassmask_model::{cql::Value, row::Cell};

use super::{draw::Draw, error::MaskError, limits, path::Trail, search_context::SearchContext};

/// Spreads the positions of nested matches apart. Every pinned output depends on this number.
const POSITION_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The values of `hash_columns` if `hashed` is set; else the primary key and the column's name.
    pub(crate) material: &'a [u8],
    pub(crate) hashed: bool,
    /// Tells apart the matches inside one value.
    pub(crate) position: u64,
    /// The row as earlier rules left it, and as it was read.
    pub(crate) cells: &'a [Cell],
    pub(crate) originals: &'a [Cell],
    pub(crate) trail: Option<&'a Trail<'a>>,
    /// The originals that `scrub` looks for. Without them it finds patterns only.
    pub(crate) search: Option<&'a SearchContext>,
    /// Another mask in the series masks the whole value, so a slice that misses leaves no original
    /// behind.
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
            search: None,
            is_covered: false,
            work,
        }
    }

    pub(crate) fn with_search(self, search: Option<&'a SearchContext>) -> Self {
        Self { search, ..self }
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
    pub(super) fn for_match(&self, index: usize) -> Self {
        let spread = self.position.wrapping_mul(POSITION_MULTIPLIER);
        Self {
            position: spread.wrapping_add(index as u64),
            ..*self
        }
    }

    /// A context that draws from `material` alone.
    pub(crate) fn hashing<'b>(&self, material: &'b [u8]) -> Context<'b>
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

    /// The draws of a mask that makes a value up.
    pub(super) fn draw(&self, key: &[u8; 32]) -> Draw {
        Draw::new(key, self.position, self.material)
    }

    /// The draws of a mask that transforms `value`. Without `hash_columns` they follow the value
    /// alone.
    pub(super) fn draw_from(&self, key: &[u8; 32], value: &Value) -> Draw {
        if self.hashed {
            self.draw(key)
        } else {
            Draw::new(key, u64::MAX, value.text().as_bytes())
        }
    }
}
