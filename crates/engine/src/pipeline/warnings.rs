//! What the totals of a table's masking give reason to doubt.

use cassmask_model::{
    Finding,
    cql::{TableSchema, name},
    text::count,
};

use super::totals::Totals;

pub fn masking_warnings(schema: &TableSchema, totals: &Totals) -> Vec<Finding> {
    let table = &schema.name;
    let mut warnings = Vec::new();

    for (position, counts) in &totals.cells {
        if counts.changed == 0 && counts.equal > 0 {
            let column = name::show(&schema.columns[*position].name);
            let values = count(counts.equal, "value");
            let message = format!("masking changed none of the {values} of {table}.{column}");
            let hint = "`cassmaskctl job plan` shows what the rule makes of a sample";
            warnings.push(Finding::warning(message).hint(hint));
        }
    }

    let has_lost_all_rows = totals.rows > 0 && totals.rows_dropped == totals.rows;
    if has_lost_all_rows && totals.rows_cut > 0 {
        let rows = count(totals.rows, "row");
        let message = format!("the subset leaves none of the {rows} of {table}");
        let hint = "a row stays only if every identity value that it names does";
        warnings.push(Finding::warning(message).hint(hint));
    } else if has_lost_all_rows {
        let rows = count(totals.rows, "row");
        let message = format!("`others: drop` leaves none of the {rows} of {table}");
        let hint = "a row stays only if every `where` with `others: drop` selects it";
        warnings.push(Finding::warning(message).hint(hint));
    }
    warnings
}
