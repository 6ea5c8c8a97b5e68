//! A column of a seed file, as one mask reads it.

use std::sync::Arc;

use cassmask_model::{
    Finding,
    cql::{CqlType, Value},
};

use super::{cells, column::Seeds};

#[derive(Clone)]
pub struct Source {
    pub seeds: Arc<Seeds>,
    /// The text that stands for null.
    null: Option<String>,
}

impl Source {
    /// Refuses cells that are no value for any column.
    pub fn new(seeds: Arc<Seeds>, null: Option<&str>) -> Result<Self, Finding> {
        let source = Self {
            seeds,
            null: null.map(str::to_owned),
        };
        source.check(cells::check_is_value)?;
        Ok(source)
    }

    pub fn value(&self, row: usize) -> Value {
        let cell = &self.seeds.values[row];
        if Some(cell) == self.null.as_ref() {
            Value::Null
        } else {
            Value::Text(cell.clone())
        }
    }

    /// Refuses the first cell that a column of this type cannot hold, or would misread.
    pub fn check_cells(&self, target: &CqlType) -> Result<(), Finding> {
        self.check(|cell| cells::check_fits(cell, target))
    }

    fn check(&self, check: impl Fn(&str) -> Result<(), Finding>) -> Result<(), Finding> {
        for (cell, line) in self.seeds.values.iter().zip(&self.seeds.lines) {
            if Some(cell) != self.null.as_ref() {
                check(cell).map_err(|finding| finding.at(format!("{}:{line}", self.seeds.file)))?;
            }
        }
        Ok(())
    }
}
