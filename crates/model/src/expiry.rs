//! Guesses the expiries that CQL does not show: those of rows that have nothing but a key, and of elements on 4.1.

use crate::row::{Cell, Expiry, Layout, Row};

/// Cells of one statement can be read as expiring this many seconds apart.
const SAME_EXPIRY_SECONDS: u32 = 2;

/// Gives the row's hidden parts the expiry that they most likely have. Returns whether that guess is `Never`.
///
/// Elements get the expiry that all visible cells of the row share. Failing that, they and a row of keys alone get
/// the table's default TTL, counted from `now`.
pub fn guess(layout: &Layout, row: &mut Row, default_ttl: u32, now: u32) -> bool {
    let default = match default_ttl {
        0 => Expiry::Never,
        ttl => Expiry::after(now, ttl.into()),
    };
    let positions = layout.own(row);
    let cells = &mut row.cells[positions];

    if cells.iter().all(Cell::is_null) {
        if row.is_static() {
            return false;
        }
        row.expires = default;
        return default == Expiry::Never;
    }

    if !cells.iter().any(has_hidden_elements) {
        return false;
    }

    let expires = shared_expiry(cells).unwrap_or(default);
    for element in cells.iter_mut().flat_map(Cell::elements_mut) {
        element.stamp.expires = expires;
    }
    row.expires = layout.longest_lived(row).unwrap_or(expires);
    expires == Expiry::Never
}

fn has_hidden_elements(cell: &Cell) -> bool {
    cell.has_elements() && cell.write_times().next().is_none()
}

/// None if no cell shows an expiry, or if the expiries differ.
fn shared_expiry(cells: &[Cell]) -> Option<Expiry> {
    let visible = || {
        let stamps = cells.iter().flat_map(Cell::stamps);
        stamps
            .filter(|stamp| stamp.written.is_some())
            .map(|stamp| stamp.expires)
    };
    let earliest = visible().min()?;
    let latest = visible().max()?;

    let is_shared = match (earliest, latest) {
        (Expiry::At(first), Expiry::At(last)) => last - first <= SAME_EXPIRY_SECONDS,
        _ => earliest == latest,
    };
    is_shared.then_some(latest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        row::Expiry::{At, Never},
        testing::{row, table},
    };

    const NOW: u32 = 1000;

    #[test]
    fn hidden_parts_get_the_shared_or_the_default_expiry() {
        let schema = table("*id int; a text; b text; s set<text>");
        let layout = Layout::of(&schema);

        // A cell without `@` shows no write time, as an element on 4.1.
        let two_alike = "1|x@1~2000|y@1~2001|{'e'}";
        let two_apart = "1|x@1~2000|y@1~3000|{'e'}";
        for (text, default_ttl, row_expires, elements_expire, stays) in [
            ("1", 0, Never, None, true),
            ("1", 60, At(1060), None, false),
            ("1|x@1", 60, Never, None, false),
            ("1|||{'e'}", 0, Never, Some(Never), true),
            ("1|||{'e'}", 60, At(1060), Some(At(1060)), false),
            (two_alike, 0, At(2001), Some(At(2001)), false),
            ("1|x@1~2000||{'e'}", 60, At(2000), Some(At(2000)), false),
            ("1|x@1||{'e'}", 60, Never, Some(Never), true),
            (two_apart, 0, Never, Some(Never), true),
            (two_apart, 60, At(3000), Some(At(1060)), false),
            ("1|x@1~2000||{'e'}@1", 60, Never, Some(Never), false),
        ] {
            let mut row = row(&schema, text);

            let is_left_lasting = guess(&layout, &mut row, default_ttl, NOW);

            let found = (row.expires, row.cells[3].expires(), is_left_lasting);
            assert_eq!(
                found,
                (row_expires, elements_expire, stays),
                "{text} with a default of {default_ttl}"
            );
        }
    }
}
