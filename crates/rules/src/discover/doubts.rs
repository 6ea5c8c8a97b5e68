//! Why a leaf may be personal by its name and its place, though its values show nothing.

use super::{
    kind::Doubt,
    leaf_names::LeafNames,
    leaves::Leaf,
    names::Topic,
    tally::Tally,
    vocabulary::{AUTHORED, CAPTIONS, NAMES, ORDINARY, SENSITIVE_IN_RECORD, SHARED_SPACES},
};

const SENSITIVE_NAME: &str = "its name suggests something sensitive";

/// The doubt about a name that says something of a person, or where they are, whatever the leaf's type.
pub fn doubt_by_attribute(names: &LeafNames<'_>) -> Option<(Doubt, &'static str)> {
    let name = &names.leaf;
    let is_in_record = names.table.is_record_of_person && name.holds(SENSITIVE_IN_RECORD);
    let is_of_thing = names.is_of_things() && !names.table.is_record_of_person;
    let is_of_owner = names.is_owned() && names.topic == Some(Topic::Thing) && !name.has("age");
    let is_card_expiry = names.table.has_card && name.has("expiry expiration exp");
    if is_in_record || is_card_expiry || (name.is_sensitive() && (!is_of_thing || is_of_owner)) {
        return Some((Doubt::Sensitive, SENSITIVE_NAME));
    }
    if names.is_coordinate && !names.is_public_place() {
        return Some((Doubt::Coordinate, SENSITIVE_NAME));
    }
    None
}

/// The doubt about text that may lead to a person: a user name, a picture or a place.
pub fn doubt_by_pointer(
    leaf: &Leaf,
    tally: &Tally<'_>,
    names: &LeafNames<'_>,
) -> Option<(Doubt, &'static str)> {
    let name = &names.leaf;
    let is_lookup_key = leaf.is_distinct
        && name.is("key path slug alias")
        && names.table.is_about_people()
        && !tally.is_enumeration();
    let is_profile_slug = name.ends_with("path slug")
        && name.has("profile")
        && !name.is_picture()
        && names.is_of_people();
    let is_party = name.is("from to cc bcc") && names.table.subject.has("message mail email sms");
    let is_alias = name.is("alias") && names.table.has_owner && !names.is_of_things();
    let is_credit = name.has("author writer") && names.table.topic == Some(Topic::Catalogue);
    if (name.is_role() && !is_credit) || is_party || is_alias || is_profile_slug || is_lookup_key {
        return Some((Doubt::Login, "it may name a person"));
    }

    if names.is_picture_of_person() {
        return Some((Doubt::Picture, "it may lead to a person's picture"));
    }
    let is_with_person = !names.is_of_things() || names.table.subject.ends_with("post tweet");
    let is_of_file = name.is_picture() || tally.any(|text| text.contains("://"));
    if name.is_location() && !is_of_file && is_with_person && names.is_owned() {
        return Some((Doubt::Sensitive, "it may say where a person is"));
    }
    None
}

/// Whether the name says that people write the text.
pub fn is_written(names: &LeafNames<'_>) -> bool {
    let name = &names.leaf;
    let subject = &names.table.subject;
    if name.is_prose() {
        let is_from_program = name.has("error exception sql");
        let describes_thing = name.ends_with("text detail instruction")
            && names.is_of_unowned_things()
            && !subject.has(AUTHORED);
        return !is_from_program && !describes_thing;
    }

    let is_listed = matches!(names.topic, Some(Topic::Catalogue | Topic::Site));
    if name.ends_with(CAPTIONS) {
        // A person's title is `Dr` or `Ms`.
        let is_salutation = name.is("title") && names.table.is_record_of_person;
        let is_copied = name.topic().is_some() && !name.has(AUTHORED);
        let has_author = names.is_owned() || subject.ends_with(AUTHORED);
        return has_author && !is_listed && !is_salutation && !is_copied;
    }

    let is_plain = name.is(NAMES) || name.is("label");
    if subject.ends_with(SHARED_SPACES) && (is_plain || name.is("topic")) {
        return true;
    }
    let is_goods = subject.ends_with("item product line cart order");
    let is_of_space = name.is_name() && name.has(SHARED_SPACES);
    is_of_space || (is_plain && names.table.has_owner && !is_listed && !is_goods)
}

/// Whether the leaf is in a person's record, differs from person to person, and has a name that
/// does not explain it. No list has every country's word for its ids.
pub fn is_unexplained(tally: &Tally<'_>, names: &LeafNames<'_>) -> bool {
    let name = &names.leaf;
    let is_explained = name.is_harmless()
        || name.is_link()
        || name.ends_with(ORDINARY)
        || name.ends_with(CAPTIONS)
        || name.has("last public")
        || names.is_of_things();
    let is_varied = tally.distinct() * 2 >= tally.total();
    names.table.is_record_of_person && names.is_plain_column && is_varied && !is_explained
}
