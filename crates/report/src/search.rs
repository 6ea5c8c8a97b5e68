//! What a run's leak search shows, in sentences for the person who signs the report.

use cassmask_model::text::{count, grouped, list};
use cassmask_schemas::{
    run::{Outcome, Run},
    search::{Exception, Hit, Search, SearchedTable},
};

/// How much a part of the report weighs. A report is green only if it has no part at all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// The data is masked, and a row can be traced back to its original.
    Traceable,
    /// Something was passed, or could not be looked at.
    Exception,
    Leak,
}

/// Something that the reader has to accept.
pub struct Concern {
    pub weight: Weight,
    pub heading: &'static str,
    pub meaning: &'static str,
    pub items: Vec<String>,
}

/// One sentence on what was searched, and with what result. None if the search did not end.
pub fn summary(run: &Run) -> Option<String> {
    let search = run.search.as_ref().filter(|search| search.is_whole)?;
    let tables = &search.tables;

    let originals: u64 = search.originals.iter().map(|found| found.count).sum();
    let values: u64 = tables.iter().map(|table| table.values_searched).sum();
    let hits = tables.iter().flat_map(|table| &table.hits);
    let hits: u64 = hits.map(|hit| hit.count).sum();
    let exceptions = tables.iter().flat_map(|table| &table.exceptions);
    let allowed: u64 = exceptions.map(|exception| exception.hits).sum();

    let result = match (hits, allowed) {
        (0, 0) => "found nothing".to_owned(),
        (0, _) => format!("found only {} that `allow` names", count(allowed, "hit")),
        _ => format!("found {}", count(hits, "hit")),
    };
    Some(format!(
        "The leak search looked for {}, and for any address, card or IBAN, in {} of {}, and \
         {result}.",
        count(originals, "original"),
        count(values, "unchanged value"),
        count(tables.len(), "table")
    ))
}

/// The weightiest come first.
pub fn concerns(run: &Run) -> Vec<Concern> {
    let Some(search) = &run.search else {
        return Vec::new();
    };
    let of_tables =
        |items: fn(&SearchedTable) -> Vec<String>| search.tables.iter().flat_map(items).collect();

    let mut concerns = vec![
        Concern {
            weight: Weight::Leak,
            heading: "Personal data that was found",
            meaning: "These values are not masked, and nobody has said that they may stay.",
            items: of_tables(|table| table.hits.iter().map(hit).collect()),
        },
        Concern {
            weight: Weight::Exception,
            heading: "Exceptions",
            meaning: "The ruleset says that a hit in these places is no leak, for the reason given.",
            items: of_tables(|table| table.exceptions.iter().map(exception).collect()),
        },
        Concern {
            weight: Weight::Exception,
            heading: "Exempt rows and values",
            meaning: "The ruleset passes these on purpose, so they are as in the original.",
            items: exempt(run, search),
        },
        Concern {
            weight: Weight::Exception,
            heading: "Kept, but looks personal",
            meaning: "No rule masks these. They were judged by their names and by a sample.",
            items: of_tables(looks_personal),
        },
        Concern {
            weight: Weight::Exception,
            heading: "Never decided",
            meaning: "These have neither a mask nor a place under `keep`.",
            items: of_tables(|table| table.undecided.clone()),
        },
        Concern {
            weight: Weight::Exception,
            heading: "Not searched",
            meaning: "These could not be read, and may hold anything.",
            items: of_tables(|table| table.not_searched.clone()),
        },
        Concern {
            weight: Weight::Exception,
            heading: "Originals that were not searched for",
            meaning: "An earlier run masked these tables, so their originals were gone.",
            items: search.originals_gone.clone(),
        },
        Concern {
            weight: Weight::Traceable,
            heading: "Kept identifiers",
            meaning: "Whoever can read the original data finds a masked row's original by these.",
            items: of_tables(|table| table.traceable.clone()),
        },
    ];
    concerns.retain(|concern| !concern.items.is_empty());
    concerns
}

fn hit(hit: &Hit) -> String {
    let origin = match &hit.origin {
        Some(origin) => format!("from {origin}"),
        None => "that no rule saw".into(),
    };
    let values = count(hit.count, "value");
    format!("{}: {values} of kind {} {origin}", hit.path, hit.kind)
}

fn exception(exception: &Exception) -> String {
    let Exception { path, reason, .. } = exception;
    let hits = count(exception.hits, "hit");
    format!(
        "{path}: {reason} ({hits}; allows {})",
        list(&exception.kinds)
    )
}

fn looks_personal(table: &SearchedTable) -> Vec<String> {
    let kept = table.looks_personal.iter();
    kept.map(|kept| format!("{}: {}", kept.path, kept.evidence))
        .collect()
}

/// A row whose masked columns are all empty is exempt too, but passes nothing.
fn exempt(run: &Run, search: &Search) -> Vec<String> {
    let mut items = Vec::new();
    for searched in search.tables.iter().filter(|table| table.values_passed > 0) {
        let mut item = format!(
            "{}: {} in masked columns",
            searched.name,
            count(searched.values_passed, "value")
        );

        let table = run.tables.iter().find(|table| table.name == searched.name);
        if let Some(table) = table.filter(|table| table.outcome == Outcome::Masked) {
            let exempt = grouped(table.rows_exempt());
            item += &format!("; {exempt} of {} wholly exempt", count(table.rows, "row"));
        }
        items.push(item);
    }
    items
}
