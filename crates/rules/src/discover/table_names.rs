//! What a table is about, judged by its name and by the names of its columns.

use cassmask_model::cql::TableSchema;

use super::{
    kind::Kind,
    names::{Topic, Words},
    vocabulary::{ACTIVITIES, NAMES, PEOPLE, ROLES},
};

pub struct TableNames {
    /// The name up to its `by`, without words such as `details`.
    pub subject: Words,
    pub topic: Option<Topic>,
    /// Some column names a person.
    pub has_owner: bool,
    /// Some column is a street address.
    pub has_street: bool,
    /// Some column is a card's number.
    pub has_card: bool,
    /// Some column says how to reach a person, or who that is, so a plain `name` is theirs.
    pub has_particulars: bool,
    /// Each row describes one person.
    pub is_record_of_person: bool,
}

impl TableNames {
    pub fn new(schema: &TableSchema) -> Self {
        let subject = Words::of(&schema.name.table).subject().without_record();
        let columns = schema.columns.iter();
        let columns: Vec<Words> = columns.map(|column| Words::of(&column.name)).collect();
        let kinds: Vec<Kind> = columns.iter().filter_map(Words::kind).collect();
        let has_any = |wanted: &[Kind]| wanted.iter().any(|kind| kinds.contains(kind));

        let has_password = columns.iter().any(|column| column.has("password"));
        let has_login = has_any(&[Kind::Email, Kind::Phone, Kind::Handle]);
        let has_identity = has_any(&[Kind::BirthDate, Kind::NationalId, Kind::LastName]);
        let has_contact = has_any(&[Kind::Email, Kind::Phone]);
        let has_name = columns.iter().any(|column| column.is(NAMES));
        let has_role = columns.iter().any(|column| {
            let is_named_role = column.is_name() && column.topic() == Some(Topic::People);
            is_named_role || column.ends_with("uid") || column.clone().without_id().is_role()
        });

        let topic = match subject.topic() {
            // An OAuth client is a program.
            _ if subject.has("oauth") && subject.ends_with("client") => Some(Topic::Site),
            Some(Topic::People) => Some(Topic::People),
            _ if subject.ends_with(ACTIVITIES) => None,
            topic => topic,
        };

        let is_address_book = has_role && has_any(&[Kind::Street]);
        let is_named_for_people = subject.ends_with(ROLES) || subject.ends_with(PEOPLE);
        let describes_someone = has_login || has_identity || has_name || has_any(&[Kind::FullName]);
        let is_record_of_person = match topic {
            Some(Topic::People) => has_password || (is_named_for_people && describes_someone),
            None => has_password || has_any(&[Kind::BirthDate]),
            Some(_) => false,
        };
        Self {
            subject,
            topic,
            has_owner: has_role || has_login || has_identity || has_any(&[Kind::FullName]),
            has_street: has_any(&[Kind::Street]),
            has_particulars: has_contact || has_identity || has_password || is_address_book,
            has_card: has_any(&[Kind::Card]),
            is_record_of_person,
        }
    }

    pub fn is_about_people(&self) -> bool {
        self.topic == Some(Topic::People) || self.is_record_of_person
    }
}
