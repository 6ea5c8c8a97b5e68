//! Judges every leaf of every column of some sampled tables.

use std::{collections::HashSet, ptr};

use cassmask_model::cql::{TableSchema, Value, name};

use super::{
    copies::judge_copies,
    digests::{self, Algorithm},
    judge,
    judged::{JudgedLeaf, Sample, Verdict},
    kind::{Kind, Ruling},
    leaf_names::LeafNames,
    leaves::Leaves,
    table_names::TableNames,
};
use crate::plan::fields::Segment;

pub fn examine(samples: &[Sample]) -> Vec<JudgedLeaf> {
    let schemas = samples.iter().map(|sample| &*sample.schema);
    let tables: Vec<TableNames> = schemas.map(TableNames::new).collect();

    let mut judged = Vec::new();
    for (table, sample) in samples.iter().enumerate() {
        for position in 0..sample.schema.columns.len() {
            judged.extend(examine_column(sample, table, &tables[table], position));
        }
    }

    judge_copies(samples, &tables, &mut judged);
    judge_by_shared_values(&mut judged);
    judge_hashes(samples, &mut judged);
    judged
}

fn examine_column(
    sample: &Sample,
    table: usize,
    table_names: &TableNames,
    position: usize,
) -> Vec<JudgedLeaf> {
    let table_name = &sample.schema.name.table;
    let column = &sample.schema.columns[position];
    let label = format!("{}.{}", name::show(table_name), name::show(&column.name));

    let values: Vec<Value> = sample.values(position).collect();

    let mut judged = Vec::new();
    for (path, leaf) in Leaves::of(&column.ty, column.is_key(), &values).found {
        let names = LeafNames::new(&sample.schema, table_names, position, &path, &leaf);
        let (mut ruling, mut evidence) = judge::judge(&leaf, &names);

        // The sample may hold the server's masked forms, which look harmless.
        let has_kind = matches!(ruling, Ruling::Personal(kind) if kind != Kind::Prose);
        if column.server_masked && !has_kind {
            ruling = Ruling::Personal(Kind::Declared);
            evidence = "the schema declares it MASKED WITH".into();
        }

        let texts = leaf.values.iter().map(|value| value.text().into_owned());
        let distinct: HashSet<String> = texts.collect();
        let folded = distinct.iter().map(|text| text.to_lowercase()).collect();
        judged.push(JudgedLeaf {
            table,
            column: position,
            label: label.clone(),
            path,
            leaf,
            ruling,
            evidence,
            hash_of: None,
            hashed_kind: names.leaf.has("email mail gravatar").then_some(Kind::Email),
            distinct,
            folded,
        });
    }
    judged
}

/// A column whose name says nothing may still hold another column's user names.
fn judge_by_shared_values(judged: &mut [JudgedLeaf]) {
    for index in 0..judged.len() {
        let current = &judged[index];
        if current.folded.len() < 2 || !matches!(current.leaf.values[0], Value::Text(_)) {
            continue;
        }

        let can_be_source = |other: &JudgedLeaf| match current.kind() {
            None if current.identifies_people() => {
                other.kind().is_some() && other.identifies_people()
            }
            None | Some(Kind::Prose) => other.identifies_people(),
            // User names such as `ada` look like first names.
            Some(kind) if kind.is_name() => {
                let is_lower_case = current.distinct == current.folded;
                is_lower_case && other.kind() == Some(Kind::Handle)
            }
            Some(_) => false,
        };
        // The roles `admin` and `guest` are no user names, though two users are called so.
        let least = if current.leaf.values.len() >= 8 { 3 } else { 2 };
        let is_source = |other: &&JudgedLeaf| {
            let shared = current.count_shared_folded(other);
            shared >= least && shared * 2 > current.folded.len()
        };

        let others = judged.iter().filter(|other| !ptr::eq(*other, current));
        let mut sources = others.filter(|other| can_be_source(other));
        if let Some(source) = sources.find(is_source) {
            let evidence = format!("it shares its values with {}", source.label);
            judged[index].ruling = source.ruling;
            judged[index].evidence = evidence;
        }
    }
}

/// Finds the leaves that hold the hashes of what people log in by.
fn judge_hashes(samples: &[Sample], judged: &mut [JudgedLeaf]) {
    for index in 0..judged.len() {
        let current = &judged[index];
        let Some(algorithm) = current.leaf.values.first().and_then(Algorithm::of) else {
            continue;
        };
        let values = current.leaf.values.iter();
        let hashes: HashSet<Vec<u8>> = values.filter_map(digests::bytes_of).collect();

        let is_source = |other: &&JudgedLeaf| {
            let mut known = other
                .distinct
                .iter()
                .flat_map(|text| algorithm.hashes(text));
            other.kind().is_some_and(Kind::is_login) && known.any(|hash| hashes.contains(&hash))
        };
        let sources: Vec<&JudgedLeaf> = judged.iter().filter(is_source).collect();
        let sample = &samples[current.table];
        let in_same_row = sources
            .iter()
            .find(|source| is_hash_in_each_row(sample, current, source, algorithm));
        let Some(source) = in_same_row.or(sources.first()) else {
            continue;
        };

        let hashed_kind = source.kind();
        let hash_of = in_same_row.map(|source| source.column);
        let evidence = format!("it holds the {} of {}", algorithm.name(), source.label);
        judged[index].ruling = Ruling::Personal(Kind::Digest);
        judged[index].evidence = evidence;
        judged[index].hash_of = hash_of;
        judged[index].hashed_kind = hashed_kind;
    }
}

fn is_hash_in_each_row(
    sample: &Sample,
    hash: &JudgedLeaf,
    source: &JudgedLeaf,
    algorithm: Algorithm,
) -> bool {
    if hash.table != source.table || !hash.path.is_empty() || !source.path.is_empty() {
        return false;
    }

    let mut pairs = sample.values(hash.column).zip(sample.values(source.column));
    pairs.all(|(hash, source)| {
        let is_hash = |bytes| algorithm.hashes(&source.text()).contains(&bytes);
        hash.is_blank() || digests::bytes_of(&hash).is_some_and(is_hash)
    })
}

/// The verdict and its evidence. A column is as personal as its most personal leaf.
pub fn column_verdict(schema: &TableSchema, leaves: &[&JudgedLeaf]) -> (Verdict, String) {
    let verdict_of = |leaf: &JudgedLeaf| match leaf.ruling {
        Ruling::Personal(_) => Verdict::Personal,
        Ruling::Doubtful(_) => Verdict::Doubtful,
        Ruling::OpenText | Ruling::Harmless => Verdict::Harmless,
    };
    let is_present = |verdict: &Verdict| leaves.iter().any(|leaf| verdict_of(leaf) == *verdict);
    let verdict = [Verdict::Personal, Verdict::Doubtful]
        .into_iter()
        .find(is_present)
        .unwrap_or(Verdict::Harmless);

    let mut reasons = Vec::new();
    for leaf in leaves.iter().filter(|leaf| verdict_of(leaf) == verdict) {
        let (site, _) = leaf.site();
        let is_field = site.path.iter().any(|segment| *segment != Segment::Any);
        if site.is_key {
            reasons.push(format!(
                "the keys of {}: {}",
                site.show(schema),
                leaf.evidence
            ));
        } else if is_field {
            reasons.push(format!("{}: {}", site.show(schema), leaf.evidence));
        } else {
            reasons.push(leaf.evidence.clone());
        }
    }
    reasons.sort_unstable();
    reasons.dedup();
    (verdict, reasons.join("; "))
}
