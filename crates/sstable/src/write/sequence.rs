//! Holds rows to their order. Cassandra imports a file whose rows are out of order, and then misreads it.

use std::{cmp::Ordering, mem};

use cassmask_model::{row::Row, token};

use crate::{error::WriteError, order::RowOrder};

/// Where a row stands in its table.
#[derive(Default)]
pub struct Place {
    /// Counts the partitions, from 1.
    pub partition_number: u64,
    pub partition_key: Vec<u8>,
    pub key_hash: [i64; 2],
    pub clustering_key: Vec<u8>,
}

pub struct Sequence {
    order: RowOrder,
    /// The place of the last row that was accepted.
    pub place: Place,
    next: Place,
}

impl Sequence {
    pub fn new(order: RowOrder) -> Self {
        Self {
            order,
            place: Place::default(),
            next: Place::default(),
        }
    }

    /// Moves on to the row's place, unless that does not lie after the last one.
    pub fn accept(&mut self, row: &Row) -> Result<(), WriteError> {
        let (last, next) = (&self.place, &mut self.next);
        next.partition_key.clear();
        next.clustering_key.clear();
        self.order.put_partition_key(row, &mut next.partition_key)?;
        self.order
            .put_clustering_key(row, &mut next.clustering_key)?;

        let order = if next.partition_key == last.partition_key {
            next.key_hash = last.key_hash;
            next.partition_number = last.partition_number;
            next.clustering_key.cmp(&last.clustering_key)
        } else {
            next.key_hash = token::hash(&next.partition_key);
            next.partition_number = last.partition_number + 1;
            next.partition().cmp(&last.partition())
        };

        let token = token::of_hash(next.key_hash);
        match order {
            Ordering::Less => return Err(WriteError::OutOfOrder { token }),
            Ordering::Equal => return Err(WriteError::DuplicateRow { token }),
            Ordering::Greater => mem::swap(&mut self.place, &mut self.next),
        }
        Ok(())
    }
}

impl Place {
    /// None before the first row.
    fn partition(&self) -> Option<(i64, &[u8])> {
        let token = token::of_hash(self.key_hash);
        (self.partition_number > 0).then_some((token, &self.partition_key))
    }
}
