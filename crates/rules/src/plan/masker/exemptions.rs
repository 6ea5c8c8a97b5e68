//! What `exempt` leaves unmasked in one row.

use cassmask_model::{cql::Value, row::Row};

use crate::{
    identities::{IdentityError, TableIdentities},
    plan::rule::ColumnRule,
};

pub(super) struct Exemptions {
    /// The row is the home of a listed value.
    pub is_home_row: bool,
    /// The exempt values in the row, each with its column's position.
    pub values: Vec<(usize, Value)>,
}

impl Exemptions {
    pub fn of(identities: &TableIdentities, original: &Row) -> Result<Self, IdentityError> {
        Ok(Self {
            is_home_row: identities.is_exempt(original)?,
            values: identities.exempt_values(original)?,
        })
    }

    /// Whether the rule is not to be applied to the row at all. An identity's masks themselves pass
    /// over exempt elements and fields.
    pub fn spare(&self, identities: &TableIdentities, rule: &ColumnRule, original: &Row) -> bool {
        let position = rule.position;
        let has_exempt_value = self.values.iter().any(|(column, _)| *column == position);
        if has_exempt_value && identities.is_whole_value(position) {
            return true;
        }

        self.is_home_row
            && !rule.is_of_identity
            && identities.spares(position, &original.cells[position])
    }
}
