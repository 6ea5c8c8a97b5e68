//! Finds, by their names, the columns that other tables copy from a person's record.

use std::collections::HashMap;

use super::{
    judged::{JudgedLeaf, Sample},
    kind::{Doubt, Ruling},
    names::Words,
    table_names::TableNames,
};

/// If `farriers.name` is personal, so is `visits.farrier_name`, though no list knows farriers.
pub fn judge_copies(samples: &[Sample], tables: &[TableNames], judged: &mut [JudgedLeaf]) {
    let name_of = |leaf: &JudgedLeaf| {
        Words::of(&samples[leaf.table].schema.columns[leaf.column].name).joined()
    };

    // The names that a copy may have, each with the index of its source.
    let mut sources = HashMap::new();
    for (index, leaf) in judged.iter().enumerate() {
        let table = &tables[leaf.table];
        let may_be_person = table.is_record_of_person || table.topic.is_none();
        if !may_be_person || !leaf.path.is_empty() || !leaf.needs_replacing() {
            continue;
        }

        let subject = table.subject.joined();
        let name = name_of(leaf);
        sources.insert(format!("{subject}{name}"), index);
        sources.insert(format!("{name}{subject}"), index);
        // Any other name is judged alike wherever it means the same.
        if leaf.ruling == Ruling::Doubtful(Doubt::Unexplained) {
            sources.insert(name, index);
        }
    }

    for index in 0..judged.len() {
        let current = &judged[index];
        if current.needs_replacing() || !current.path.is_empty() {
            continue;
        }
        let Some(source) = sources.get(&name_of(current)) else {
            continue;
        };

        let source = &judged[*source];
        if source.leaf.ty == current.leaf.ty {
            let evidence = format!("its name suggests a copy of {}", source.label);
            judged[index].ruling = source.ruling;
            judged[index].evidence = evidence;
        }
    }
}
