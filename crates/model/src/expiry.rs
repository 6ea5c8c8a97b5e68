//! Expiries that CQL does not show: those of rows that have nothing but a key, and those of elements on 4.1.

use crate::row::{Cell, Layout, NEVER, Row};

/// Cells of one statement can be read as expiring this many seconds apart.
const SAME_EXPIRY_SECONDS: u32 = 2;

/// Gives the row's hidden parts the expiry that they most likely have. Returns whether any is left without one.
///
/// Elements get the expiry that all visible cells of the row share. Failing that, they and a row of keys alone get
/// the table's default TTL, counted from `now`.
pub fn guess(layout: &Layout, row: &mut Row, default_ttl: u32, now: u32) -> bool {
    let own = layout.own(row);
    let default = if default_ttl == 0 {
        NEVER
    } else {
        now.saturating_add(default_ttl).min(NEVER - 1)
    };

    if row.cells[own.clone()].iter().all(Cell::is_null) {
        if layout.is_static(row) {
            return false;
        }
        row.expires = default;
        return default == NEVER;
    }

    if !row.cells[own.clone()].iter().any(has_hidden_elements) {
        return false;
    }

    let expires = shared_expiry(&row.cells[own.clone()]).unwrap_or(default);
    for cell in &mut row.cells[own] {
        let Cell::Elements(elements) = cell else {
            continue;
        };
        for element in elements {
            element.stamp.expires = expires;
        }
    }
    row.expires = layout.longest_lived(row).unwrap_or(expires);
    expires == NEVER
}

fn has_hidden_elements(cell: &Cell) -> bool {
    matches!(cell, Cell::Elements(elements) if elements.iter().all(|element| !element.stamp.is_known()))
}

/// None if no cell shows an expiry, or if they differ.
fn shared_expiry(cells: &[Cell]) -> Option<u32> {
    let stamps = cells.iter().flat_map(Cell::pieces).map(|(.., stamp)| stamp);
    let visible: Vec<u32> = stamps
        .filter(|stamp| stamp.is_known())
        .map(|stamp| stamp.expires)
        .collect();

    let earliest = *visible.iter().min()?;
    let latest = *visible.iter().max()?;
    (latest - earliest <= SAME_EXPIRY_SECONDS).then_some(latest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{row, table};

    #[test]
    fn hidden_parts_get_the_shared_or_the_default_expiry() {
        let schema = table("*id int; a text; b text; s set<text>");
        let layout = Layout::of(&schema);

        // The time is 1000. A cell without `@` shows no write time, as an element on 4.1.
        for (text, default_ttl, row_expires, elements_expire, stays) in [
            ("1", 0, NEVER, None, true),
            ("1", 60, 1060, None, false),
            ("1|x@1", 60, NEVER, None, false),
            ("1|||{'e'}", 0, NEVER, Some(NEVER), true),
            ("1|||{'e'}", 60, 1060, Some(1060), false),
            ("1|x@1~2000|y@1~2001|{'e'}", 0, 2001, Some(2001), false),
            ("1|x@1~2000||{'e'}", 60, 2000, Some(2000), false),
            ("1|x@1||{'e'}", 60, NEVER, Some(NEVER), true),
            ("1|x@1~2000|y@1~3000|{'e'}", 0, NEVER, Some(NEVER), true),
            ("1|x@1~2000|y@1~3000|{'e'}", 60, 3000, Some(1060), false),
            ("1|x@1~2000||{'e'}@1", 60, NEVER, Some(NEVER), false),
        ] {
            let mut row = row(&schema, text);

            let is_left_lasting = guess(&layout, &mut row, default_ttl, 1000);

            let found = (row.expires, row.cells[3].expires(), is_left_lasting);
            assert_eq!(
                found,
                (row_expires, elements_expire, stays),
                "{text} with a default of {default_ttl}"
            );
        }
    }
}
