//! Turns the engine's report of a leak search into that of the API.

use cassmask_engine::run::search as stored;
use cassmask_schemas::search as wire;

pub fn search(search: stored::Search) -> wire::Search {
    wire::Search {
        is_whole: search.is_whole,
        originals: search.originals.into_iter().map(originals).collect(),
        tables: search.tables.into_iter().map(table).collect(),
        originals_gone: search.originals_gone,
    }
}

fn originals(originals: stored::Originals) -> wire::Originals {
    wire::Originals {
        path: originals.path,
        kind: originals.kind,
        count: originals.count,
    }
}

fn table(table: stored::SearchedTable) -> wire::SearchedTable {
    wire::SearchedTable {
        name: table.name,
        values_searched: table.values_searched,
        values_passed: table.values_passed,
        hits: table.hits.into_iter().map(hit).collect(),
        exceptions: table.exceptions.into_iter().map(exception).collect(),
        undecided: table.undecided,
        looks_personal: table.looks_personal.into_iter().map(personal).collect(),
        traceable: table.traceable,
        not_searched: table.not_searched,
    }
}

fn hit(hit: stored::Hit) -> wire::Hit {
    wire::Hit {
        path: hit.path,
        kind: hit.kind,
        count: hit.count,
        origin: hit.origin,
        token: hit.token.to_string(),
    }
}

fn exception(exception: stored::Exception) -> wire::Exception {
    wire::Exception {
        path: exception.path,
        kinds: exception.kinds,
        reason: exception.reason,
        hits: exception.hits,
    }
}

fn personal(personal: stored::Personal) -> wire::Personal {
    wire::Personal {
        path: personal.path,
        evidence: personal.evidence,
    }
}
