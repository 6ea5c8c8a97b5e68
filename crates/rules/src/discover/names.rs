//! What the name of a column or a table suggests.

use super::{
    kind::Kind,
    vocabulary::{
        CATALOGUES, COORDINATES, GRANTS, HARMLESS, KINDS, LEADING_QUALIFIERS, LINKS, LOCATIONS,
        NAMES, PEOPLE, PICTURES, PORTRAITS, PROSE, Phrases, QUALIFIERS, RECORDS, ROLES, SENSITIVE,
        SITES, THINGS, split_compound,
    },
};

/// No phrase of the vocabulary has more words.
const MAX_PHRASE: usize = 4;

/// What a name is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    People,
    /// A firm, its premises or a machine.
    Site,
    /// What a catalogue lists, such as a book.
    Catalogue,
    Thing,
}

/// A name's words, in lower case and in the singular.
#[derive(Clone)]
pub struct Words(Vec<String>);

impl Words {
    pub fn of(name: &str) -> Self {
        let mut spaced = String::new();
        let mut previous = ' ';
        for c in name.chars() {
            // In camel case, a capital starts a new word.
            if previous.is_lowercase() && c.is_uppercase() {
                spaced.push(' ');
            }
            spaced.extend(c.to_lowercase());
            previous = c;
        }

        let words = spaced.split(|c: char| !c.is_alphanumeric());
        let words = words.filter(|word| !word.is_empty());
        Self(words.flat_map(split_compound).collect())
    }

    /// A table's name up to its `by`: `videos_by_user` is about videos.
    pub fn subject(mut self) -> Self {
        let is_by = |word: &String| "by por par theo".include(word);
        if let Some(position) = self.0.iter().position(is_by) {
            self.0.truncate(position);
        }
        self
    }

    /// A table's name without the words that add nothing: `user_details` is about users.
    pub fn without_record(mut self) -> Self {
        while self.0.len() > 1 && self.ends_with(RECORDS) {
            self.0.pop();
        }
        self
    }

    /// The words that say whose picture it is: `post_image_url` gives `post`.
    pub fn before_picture(&self) -> Self {
        let words = self.0.iter().take_while(|word| !PICTURES.include(word));
        Self(words.cloned().collect())
    }

    /// The name without its `id`: `user_id`, `userid` and `id_user` all give `user`.
    pub fn without_id(mut self) -> Self {
        if self.0.len() > 1 && self.0[0] == "id" {
            self.0.remove(0);
        } else if let Some(last) = self.0.pop() {
            let letters = last.trim_end_matches(|c: char| c.is_ascii_digit());
            let stem = letters.strip_suffix("uuid").or(letters.strip_suffix("id"));
            let stem = stem.unwrap_or(&last);
            if !stem.is_empty() {
                self.0.push(stem.to_owned());
            }
        }
        self
    }

    /// The length in words of the list's longest phrase that ends before word `end`.
    fn phrase_before(&self, end: usize, list: impl Phrases) -> Option<usize> {
        (1..=end.min(MAX_PHRASE)).rfind(|length| {
            let phrase = self.0[end - length..end].concat();
            let without_number = phrase.trim_end_matches(|c: char| c.is_ascii_digit());
            list.include(&phrase) || list.include(without_number)
        })
    }

    pub fn has(&self, list: impl Phrases) -> bool {
        (1..=self.0.len()).any(|end| self.phrase_before(end, list).is_some())
    }

    pub fn ends_with(&self, list: impl Phrases) -> bool {
        self.phrase_before(self.0.len(), list).is_some()
    }

    /// Whether the name has more than one word, and the first is in the list.
    fn starts_with(&self, list: impl Phrases) -> bool {
        self.0.len() > 1 && list.include(&self.0[0])
    }

    /// Whether the whole name is in the list.
    pub fn is(&self, list: impl Phrases) -> bool {
        list.include(&self.joined())
    }

    /// The words without separators, by which `user_id` and `userId` are one name.
    pub fn joined(&self) -> String {
        self.0.concat()
    }

    /// Whether the last words, joined, are `ending`.
    pub fn ends_with_joined(&self, ending: &str) -> bool {
        (0..self.0.len()).any(|start| self.0[start..].concat() == ending)
    }

    pub fn kind(&self) -> Option<Kind> {
        let is_count = self.starts_with("num") && self.ends_with("login token email address");
        if self.has("is has") || is_count {
            return None;
        }
        // Whoever knows the id of a private feed can read it.
        let is_feed_key = self.has("rss ical unsubscribe") && self.ends_with("uid key");
        if is_feed_key || (self.ends_with("code key") && self.has(GRANTS)) {
            return Some(Kind::Secret);
        }
        if self.has("last first") && self.ends_with("login logon") {
            return None;
        }

        let kind = self.kind_by_ending().or_else(|| self.kind_by_any_word())?;
        if kind.is_login() && self.has("hash hashed digest md5 sha") {
            return Some(Kind::Digest);
        }
        Some(kind)
    }

    fn kind_by_ending(&self) -> Option<Kind> {
        let with_length = |(kind, list): &(Kind, _)| {
            let length = self.phrase_before(self.0.len(), *list)?;
            Some((*kind, length))
        };
        let found = KINDS.iter().rev().filter_map(with_length);
        let (kind, length) = found.max_by_key(|(_, length)| *length)?;

        // `id_address` refers to an address, but `fecha_nacimiento` is a birth date.
        let is_qualified = length < self.0.len() && self.starts_with(LEADING_QUALIFIERS);
        (!is_qualified || matches!(kind, Kind::BirthDate | Kind::NationalId | Kind::Secret))
            .then_some(kind)
    }

    fn kind_by_any_word(&self) -> Option<Kind> {
        let is_other_thing = self.is_qualified() || self.is_prose() || self.is_link();
        if is_other_thing || self.ends_with("error success") {
            return None;
        }

        let (kind, _) = KINDS.iter().find(|(_, list)| self.has(*list))?;
        let holds_it = match kind {
            Kind::Secret => !self.ends_with(NAMES),
            Kind::Street | Kind::City => !self.ends_with(HARMLESS) && !self.is_coordinate(),
            _ => !self.ends_with(HARMLESS) && !self.ends_with(THINGS),
        };
        holds_it.then_some(*kind)
    }

    /// Whether the name is about something that it does not hold, like `email_status`.
    fn is_qualified(&self) -> bool {
        self.ends_with(QUALIFIERS) || self.ends_with("id") || self.starts_with(LEADING_QUALIFIERS)
    }

    /// The last word that has a topic decides: `customer_store_name` is a store's.
    pub fn topic(&self) -> Option<Topic> {
        let topics = [
            (Topic::Thing, THINGS),
            (Topic::Catalogue, CATALOGUES),
            (Topic::Site, SITES),
            (Topic::People, PEOPLE),
            (Topic::People, ROLES),
        ];
        (1..=self.0.len()).rev().find_map(|end| {
            let with_length = |(topic, list)| Some((topic, self.phrase_before(end, list)?));
            let found = topics.into_iter().filter_map(with_length);
            let (topic, _) = found.max_by_key(|(_, length)| *length)?;
            Some(topic)
        })
    }

    pub fn is_harmless(&self) -> bool {
        self.ends_with(HARMLESS) || self.is_qualified()
    }

    /// Whether it is the name of someone or something. Many languages put that word first.
    pub fn is_name(&self) -> bool {
        self.ends_with(NAMES) || (self.starts_with(NAMES) && !self.is_harmless())
    }

    pub fn is_prose(&self) -> bool {
        self.ends_with(PROSE) || (self.has("text") && self.ends_with("status"))
    }

    pub fn is_link(&self) -> bool {
        self.ends_with(LINKS)
    }

    pub fn is_picture(&self) -> bool {
        self.has(PICTURES) || self.has(PORTRAITS)
    }

    /// Whether the name says that it holds one of the list's things, perhaps in a unit or a form.
    pub fn holds(&self, list: impl Phrases) -> bool {
        let is_limit = self.starts_with("min max minimum maximum avg average");
        let is_other_thing = self.is_harmless() || self.is_prose() || self.is_link();
        !is_limit && (self.ends_with(list) || (self.has(list) && !is_other_thing))
    }

    pub fn is_sensitive(&self) -> bool {
        self.holds(SENSITIVE)
    }

    pub fn is_coordinate(&self) -> bool {
        self.ends_with(COORDINATES) || self.is("long")
    }

    pub fn is_location(&self) -> bool {
        self.holds(LOCATIONS)
    }

    /// Whether the name is a person's part in something, like `owner` or `created_by`.
    pub fn is_role(&self) -> bool {
        let is_agent = self.ends_with("by") && !self.has("sort order group filter");
        let is_one_of_two = self.ends_with("a b one two from to") && self.starts_with(ROLES);
        let is_role = self.ends_with(ROLES) && !self.starts_with(LEADING_QUALIFIERS);
        is_agent || is_one_of_two || is_role
    }
}

/// Whether a map's key says what its value is.
pub fn describes_value(key: &str) -> bool {
    let words = Words::of(key);
    words.kind().is_some() || words.ends_with("name")
}
