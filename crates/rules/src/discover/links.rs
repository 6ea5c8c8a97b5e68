//! Finds the columns that name the same people and things, which become identities.

use std::{cmp::Reverse, ptr};

use cassmask_model::cql::{Column, CqlType};

use super::{
    choose::has_mixed_logins,
    judged::{JudgedLeaf, Sample},
    kind::{Kind, Ruling},
    leaves::Step,
    names::Words,
};

/// A sample with fewer distinct values than this is taken to be the whole column.
const WHOLE_SAMPLE: usize = 200;
/// The tables of an application's own people, the likeliest first.
const MAIN_PEOPLE: [&str; 4] = ["user", "customer", "member", "account"];
const LOGINS: [(Kind, &str); 3] = [
    (Kind::Email, "email"),
    (Kind::Handle, "user_name"),
    (Kind::Phone, "phone"),
];

/// The columns of one identity.
pub struct Link<'a> {
    pub name: String,
    /// The first is the home.
    pub members: Vec<&'a JudgedLeaf>,
    /// Its home is the key of the application's people, so a subset would start here.
    pub is_person: bool,
}

/// `leaves` are those of the tables that keep their rows.
pub fn find_links<'a>(samples: &[Sample], leaves: &[&'a JudgedLeaf]) -> Vec<Link<'a>> {
    let mut finder = Finder {
        samples,
        leaves: leaves.to_vec(),
        people: None,
    };
    finder.leaves.retain(|leaf| is_whole_column(samples, leaf));
    finder.people = finder.table_of_people();

    let mut links = finder.id_links();
    links.extend(LOGINS.iter().filter_map(|login| finder.login_link(*login)));

    let has_person = links.iter().position(|link| link.is_person);
    for (index, link) in links.iter_mut().enumerate() {
        link.is_person = has_person == Some(index);
    }
    links.retain(|link| link.is_person || link.members.len() > 1);
    links
}

/// Whether the column holds nothing but this leaf.
fn is_whole_column(samples: &[Sample], leaf: &JudgedLeaf) -> bool {
    match &samples[leaf.table].schema.columns[leaf.column].ty {
        CqlType::List(_) | CqlType::Set(_) => leaf.path == [Step::Each],
        _ => leaf.path.is_empty(),
    }
}

#[derive(PartialEq, Eq)]
enum IdType {
    Uuid,
    Integer,
    Text,
}

fn id_type(leaf: &JudgedLeaf) -> Option<IdType> {
    match leaf.leaf.ty.as_ref()? {
        CqlType::Uuid | CqlType::TimeUuid => Some(IdType::Uuid),
        CqlType::Int | CqlType::BigInt | CqlType::VarInt => Some(IdType::Integer),
        ty if ty.is_text() => Some(IdType::Text),
        _ => None,
    }
}

/// False if the samples show that the leaf's values are not the home's.
fn may_refer_to(leaf: &JudgedLeaf, home: &JudgedLeaf) -> bool {
    let is_home_whole = (1..WHOLE_SAMPLE).contains(&home.folded.len());
    !is_home_whole || leaf.count_shared_folded(home) * 2 >= leaf.folded.len()
}

/// Whether the samples show that the leaf's values are the home's.
fn is_within(leaf: &JudgedLeaf, home: &JudgedLeaf) -> bool {
    let shared = leaf.count_shared_folded(home);
    shared > 0 && shared * 10 >= leaf.folded.len() * 9
}

struct Finder<'s, 'a> {
    samples: &'s [Sample],
    leaves: Vec<&'a JudgedLeaf>,
    /// The index of the table that has a row for each of the application's people.
    people: Option<usize>,
}

impl<'a> Finder<'_, 'a> {
    fn column(&self, leaf: &JudgedLeaf) -> &Column {
        &self.samples[leaf.table].schema.columns[leaf.column]
    }

    fn table_words(&self, table: usize) -> Words {
        Words::of(&self.samples[table].schema.name.table)
    }

    fn width(&self, table: usize) -> usize {
        self.samples[table].schema.columns.len()
    }

    fn table_of_people(&self) -> Option<usize> {
        let tables = self.leaves.iter().map(|leaf| leaf.table);
        let candidates = tables.filter(|table| {
            let words = self.table_words(*table);
            !words.has("by") && (words.is_role() || words.ends_with("account client"))
        });

        candidates.min_by_key(|table| {
            let name = self.table_words(*table).joined();
            let rank = MAIN_PEOPLE.iter().position(|known| *known == name);
            (rank.unwrap_or(usize::MAX), Reverse(self.width(*table)))
        })
    }

    /// One link for each table that has an id of its own, like `orders.id` or `orders.order_id`.
    fn id_links(&self) -> Vec<Link<'a>> {
        let mut ids = self.leaves.clone();
        ids.retain(|leaf| leaf.ruling == Ruling::Harmless && id_type(leaf).is_some());

        let mut homes = ids.clone();
        homes.retain(|leaf| self.is_own_id(leaf));
        homes.sort_by_key(|home| {
            (
                Some(home.table) != self.people,
                Reverse(self.width(home.table)),
            )
        });

        let mut links: Vec<Link<'a>> = Vec::new();
        for home in homes {
            let name = self.table_words(home.table).joined();
            if links.iter().all(|link| link.name != name) {
                links.push(Link {
                    name,
                    members: vec![home],
                    is_person: Some(home.table) == self.people,
                });
            }
        }

        for leaf in ids {
            if let Some(index) = self.link_of(leaf, &links) {
                links[index].members.push(leaf);
            }
        }
        links
    }

    fn is_own_id(&self, leaf: &JudgedLeaf) -> bool {
        let column = self.column(leaf);
        let stem = Words::of(&column.name).without_id().joined();
        let table = self.table_words(leaf.table);

        // `uid` leaves the stem `u`.
        let is_own = stem.is_empty() || stem == "u" || stem == table.joined();
        let is_counter = self.samples[leaf.table].schema.is_counter();
        column.is_key() && is_own && !table.has("by") && !is_counter
    }

    /// The link that a column refers to: by its name, by its values, or by naming a person's role.
    fn link_of(&self, leaf: &JudgedLeaf, links: &[Link<'_>]) -> Option<usize> {
        if links.iter().any(|link| ptr::eq(link.members[0], leaf)) {
            return None;
        }
        let name = Words::of(&self.column(leaf).name);
        let full_name = name.joined();
        let stem = name.without_id();

        // A number called `orders` or `followers` is a count.
        let is_uuid = id_type(leaf) == Some(IdType::Uuid);
        let is_id = stem.joined() != full_name || stem.ends_with("by") || leaf.leaf.is_distinct;
        let subject = self.table_words(leaf.table).subject().joined();

        let fitting = || {
            links.iter().enumerate().filter(|(_, link)| {
                let home = link.members[0];
                let is_same_type = id_type(leaf) == id_type(home);
                is_same_type && may_refer_to(leaf, home) && (is_uuid || is_id)
            })
        };
        let is_lookup = self.table_words(leaf.table).has("by") && stem.joined().is_empty();
        let by_name = fitting()
            .filter(|(_, link)| {
                stem.ends_with_joined(&link.name) || (is_lookup && subject == link.name)
            })
            .max_by_key(|(_, link)| link.name.len());
        let by_values = || fitting().find(|(_, link)| is_uuid && is_within(leaf, link.members[0]));
        let is_role = stem.is_role() || full_name == "uid";
        let by_role = || fitting().find(|(_, link)| link.is_person && is_role);

        let (index, _) = by_name.or_else(by_values).or_else(by_role)?;
        Some(index)
    }

    /// The people's own addresses, phones or user names, and the columns that refer to them.
    ///
    /// Other columns of that kind get the same masks by rules. A subset would cut their rows if they
    /// were in the identity, since their values have no home row.
    fn login_link(&self, (kind, name): (Kind, &str)) -> Option<Link<'a>> {
        let mut leaves = self.leaves.clone();
        leaves.retain(|leaf| leaf.kind() == Some(kind) && !has_mixed_logins(leaf));
        leaves.retain(|leaf| leaf.leaf.ty.as_ref().is_some_and(CqlType::is_text));

        let home = *leaves.iter().min_by_key(|leaf| {
            let is_elsewhere = Some(leaf.table) != self.people;
            let name_length = self.column(leaf).name.len();
            (
                is_elsewhere,
                Reverse(self.width(leaf.table)),
                !self.column(leaf).is_key(),
                name_length,
            )
        })?;

        let refers_to_home = |leaf: &&JudgedLeaf| {
            let is_lookup = self.column(leaf).is_key() && may_refer_to(leaf, home);
            leaf.table != home.table && (is_lookup || is_within(leaf, home))
        };
        let mut members = vec![home];
        members.extend(leaves.into_iter().filter(refers_to_home));

        Some(Link {
            name: name.into(),
            members,
            is_person: Some(home.table) == self.people && self.column(home).is_key(),
        })
    }
}
