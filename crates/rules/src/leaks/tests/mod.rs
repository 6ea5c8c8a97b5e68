//! Tests of the leak search: single cases, `scrub`, and the measurement that the manual quotes.

mod cases;
mod clean;
mod measurement;
mod people;
mod scrub;

use cassmask_model::{cql::Value, secret::Secret};

use super::{Gatherer, Hint, Hit, Original, OriginalSet, SearchKey, Searcher};

fn key() -> SearchKey {
    SearchKey::new(&Secret::placeholder())
}

fn text(text: impl Into<String>) -> Value {
    Value::Text(text.into())
}

/// The records of each `(column, value, stand-in)`. An empty stand-in is none.
fn records(cells: &[(&str, &str, &str)]) -> Vec<Original> {
    let mut gatherer = Gatherer::new(&key());
    let mut records = Vec::new();
    for (origin, (column, value, stand_in)) in (0..).zip(cells) {
        let stand_in = (!stand_in.is_empty()).then(|| text(*stand_in));
        gatherer.gather(
            Hint::of(column),
            &text(*value),
            stand_in.as_ref(),
            origin,
            &mut records,
        );
    }
    records
}

fn search(column: &str, value: &Value, originals: &OriginalSet) -> Vec<Hit> {
    let mut hits = Vec::new();
    Searcher::new(&key()).search(Hint::of(column), value, originals, &mut hits);
    hits
}
