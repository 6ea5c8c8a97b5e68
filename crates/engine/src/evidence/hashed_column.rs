//! How cells are spelled as bytes for hashing. Stored receipts depend on this spelling.

use cassmask_model::{
    cql::{Column, CqlType},
    hash::hash,
    row::{Cell, Piece},
    vint,
};

/// A column as hashes see it: by its name, so that adding another column changes nothing.
pub(super) struct HashedColumn {
    name_hash: [u8; 8],
    pub is_list: bool,
}

impl HashedColumn {
    pub fn new(column: &Column) -> Self {
        let name_hash = hash(&[0; 32], column.name.as_bytes()) as u64;
        Self {
            name_hash: name_hash.to_be_bytes(),
            is_list: column.multi_cell && matches!(column.ty, CqlType::List(_)),
        }
    }

    /// Visits the cell's pieces in an order that does not depend on who sorted them.
    pub fn each_piece<'a>(&self, cell: &'a Cell, mut visit: impl FnMut(Piece<'a>)) {
        match cell {
            Cell::Null => {}
            Cell::Whole(value, stamp) => visit(Piece::whole(value, *stamp)),
            Cell::Elements(_) if self.is_list => cell.pieces().for_each(visit),
            Cell::Elements(_) => {
                let mut pieces: Vec<_> = cell.pieces().collect();
                pieces.sort_unstable();
                pieces.into_iter().for_each(visit);
            }
        }
    }

    /// Appends a piece without its times.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>, piece: Piece<'_>) {
        out.extend_from_slice(&self.name_hash);
        vint::put_bytes(out, piece.key);
        vint::put_bytes(out, piece.value);
    }
}
