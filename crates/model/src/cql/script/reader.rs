//! Applies statements one after another, as a cluster would.

use std::collections::BTreeMap;

use super::{
    cursor::Cursor,
    dependents::{IndexDefinition, ViewDefinition},
    keyspace::Keyspace,
    options::Options,
    table_statements,
    tokens::Kind,
    types,
};
use crate::{
    Finding,
    cql::{TableName, name},
    suggest,
};

/// Holds the tables of a text that names no keyspace at all.
const UNNAMED_KEYSPACE: &str = "default";

/// Statements that open with one of these words change no table.
const SKIPPED: [&str; 14] = [
    "INSERT", "UPDATE", "DELETE", "SELECT", "TRUNCATE", "BEGIN", "APPLY", "GRANT", "REVOKE",
    "LIST", "ADD", "COPY", "DESCRIBE", "DESC",
];
/// Nor does creating, altering or dropping one of these.
const SKIPPED_NOUNS: [&str; 7] = [
    "FUNCTION",
    "AGGREGATE",
    "OR",
    "TRIGGER",
    "ROLE",
    "USER",
    "IDENTITY",
];
/// These commands of cqlsh end with their line.
const SHELL_COMMANDS: [&str; 9] = [
    "CONSISTENCY",
    "SERIAL",
    "TRACING",
    "PAGING",
    "EXPAND",
    "SHOW",
    "CAPTURE",
    "EXIT",
    "QUIT",
];

/// The keyspaces that some CQL texts build up.
#[derive(Debug, Clone, Default)]
pub struct Script {
    pub keyspaces: BTreeMap<String, Keyspace>,
    /// The keyspace of names that have none.
    in_use: Option<String>,
}

impl Script {
    /// Starts as if with USE.
    pub fn in_keyspace(keyspace: &str) -> Self {
        Self {
            keyspaces: BTreeMap::new(),
            in_use: Some(keyspace.to_owned()),
        }
    }

    /// Applies the text's statements to what earlier texts have built, up to the first mistake.
    pub fn read(&mut self, file: &str, text: &str) -> Result<(), Finding> {
        let cursor = &mut Cursor::new(file, text);

        while cursor.next.kind != Kind::End {
            if cursor.accept(";") {
                continue;
            }
            if cursor.next.is_any(&SHELL_COMMANDS) {
                skip_line(cursor)?;
                continue;
            }

            self.statement(cursor)?;
            if !cursor.is_at_end_of_statement() {
                return Err(cursor.expected("`;`"));
            }
        }
        Ok(())
    }

    fn statement(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Finding> {
        if cursor.accept("CREATE") {
            self.create(cursor)
        } else if cursor.accept("ALTER") {
            self.alter(cursor)
        } else if cursor.accept("DROP") {
            self.drop(cursor)
        } else if cursor.accept("USE") {
            self.in_use = Some(cursor.name()?);
            Ok(())
        } else if cursor.next.is_any(&SKIPPED) {
            cursor.skip_statement()
        } else if cursor.next.is("SOURCE") {
            Err(cursor
                .error("SOURCE is not followed")
                .hint("give each file in its turn instead"))
        } else {
            Err(cursor.expected("a CQL statement"))
        }
    }

    fn create(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Finding> {
        let Some(noun) = Noun::read(cursor)? else {
            return cursor.skip_statement();
        };
        let may_exist = cursor.accept("IF NOT EXISTS");
        let place = *cursor;

        let (keyspace, name) = match noun {
            Noun::Index => return self.create_index(cursor, may_exist),
            Noun::Keyspace | Noun::Table | Noun::Type | Noun::View => self.subject(cursor, noun)?,
        };
        if noun.is_in(keyspace, &name) {
            if may_exist {
                return cursor.skip_statement();
            }
            return Err(exists_already(&place, noun, &name));
        }

        if noun == Noun::Table {
            let table_name = TableName::new(&keyspace.name, &name);
            let table = table_statements::create(cursor, table_name, &keyspace.types)?;
            keyspace.tables.insert(name, table);
        } else if noun == Noun::Type {
            let fields = types::read_fields(cursor, &keyspace.types)?;
            keyspace.types.insert(name, fields);
        } else if noun == Noun::View {
            keyspace.views.insert(name, ViewDefinition::read(cursor)?);
        } else {
            cursor.expect("WITH")?;
            keyspace
                .options
                .insert(Options::default())
                .read_all(cursor)?;
        }
        Ok(())
    }

    fn create_index(&mut self, cursor: &mut Cursor<'_>, may_exist: bool) -> Result<(), Finding> {
        let start = *cursor;
        let mut given_name = None;
        if !cursor.next.is("ON") {
            given_name = Some(cursor.qualified_name()?.1);
        }
        cursor.expect("ON")?;

        let place = *cursor;
        let (keyspace, table_name) = self.subject(cursor, Noun::Table)?;
        let mut index = IndexDefinition::read(cursor)?;
        index.name = match given_name {
            Some(name) => name,
            None => keyspace.free_index_name(&table_name, &index.column),
        };
        let is_name_taken = keyspace.has_index(&index.name);

        let Some(table) = keyspace.tables.get_mut(&table_name) else {
            return Err(missing(&place, Noun::Table, keyspace, &table_name));
        };
        if !index.column.is_empty() {
            table_statements::find(&place, table, &index.column)?;
        }

        let is_same =
            |other: &IndexDefinition| other.target == index.target && other.class == index.class;
        if may_exist && (is_name_taken || table.indexes.iter().any(is_same)) {
            return Ok(());
        }
        if is_name_taken {
            return Err(exists_already(&start, Noun::Index, &index.name));
        }

        table.indexes.push(index);
        table
            .indexes
            .sort_by(|left, right| left.name.cmp(&right.name));
        Ok(())
    }

    fn alter(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Finding> {
        let Some(noun) = Noun::read(cursor)? else {
            return cursor.skip_statement();
        };
        let may_be_missing = cursor.accept("IF EXISTS");
        let place = *cursor;
        let (keyspace, name) = self.subject(cursor, noun)?;

        if noun == Noun::Keyspace {
            cursor.expect("WITH")?;
            return keyspace.options.get_or_insert_default().read_all(cursor);
        }
        if noun == Noun::Table
            && let Some(table) = keyspace.tables.get_mut(&name)
        {
            for (from, to) in table_statements::alter(cursor, table, &keyspace.types)? {
                let views = keyspace.views.values_mut();
                for view in views.filter(|view| view.base == name) {
                    view.rename_column(&from, &to);
                }
            }
            return Ok(());
        }
        if noun == Noun::Type
            && let Some(mut fields) = keyspace.types.remove(&name)
        {
            types::alter_fields(cursor, &mut fields, &keyspace.types)?;
            keyspace.types.insert(name, fields);
            return Ok(());
        }
        if noun == Noun::View
            && let Some(view) = keyspace.views.get_mut(&name)
        {
            cursor.expect("WITH")?;
            return view.options.read_all(cursor);
        }

        if may_be_missing {
            return cursor.skip_statement();
        }
        Err(missing(&place, noun, keyspace, &name))
    }

    fn drop(&mut self, cursor: &mut Cursor<'_>) -> Result<(), Finding> {
        let Some(noun) = Noun::read(cursor)? else {
            return cursor.skip_statement();
        };
        let may_be_missing = cursor.accept("IF EXISTS");
        let place = *cursor;
        let (keyspace, name) = self.subject(cursor, noun)?;

        // Migrations need not create the keyspace that they run in.
        if !noun.is_in(keyspace, &name) && !may_be_missing && noun != Noun::Keyspace {
            return Err(missing(&place, noun, keyspace, &name));
        }

        match noun {
            Noun::Keyspace => _ = self.keyspaces.remove(&name),
            Noun::Table => _ = keyspace.tables.remove(&name),
            Noun::Type => _ = keyspace.types.remove(&name),
            Noun::View => _ = keyspace.views.remove(&name),
            Noun::Index => {
                for table in keyspace.tables.values_mut() {
                    table.indexes.retain(|index| index.name != name);
                }
            }
        }
        Ok(())
    }

    /// Reads the name that a statement is about, and finds the keyspace that it belongs to.
    fn subject(
        &mut self,
        cursor: &mut Cursor<'_>,
        noun: Noun,
    ) -> Result<(&mut Keyspace, String), Finding> {
        let place = *cursor;
        let (qualifier, name) = cursor.qualified_name()?;

        let keyspace = match qualifier {
            Some(keyspace) => keyspace,
            None if noun == Noun::Keyspace => name.clone(),
            None => self.implied_keyspace(&place)?,
        };
        let entry = self.keyspaces.entry(keyspace);
        let keyspace = entry.or_insert_with_key(|name| Keyspace {
            name: name.clone(),
            ..Keyspace::default()
        });
        Ok((keyspace, name))
    }

    fn implied_keyspace(&self, place: &Cursor<'_>) -> Result<String, Finding> {
        if let Some(keyspace) = &self.in_use {
            return Ok(keyspace.clone());
        }
        if self.keyspaces.len() > 1 {
            return Err(place
                .error("this name could be in any of several keyspaces")
                .hint("write its keyspace before it, or add a USE statement"));
        }

        let only = self.keyspaces.keys().next();
        Ok(only.map_or(UNNAMED_KEYSPACE, String::as_str).to_owned())
    }
}

/// What a statement creates, alters or drops.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Noun {
    Keyspace,
    Table,
    Type,
    Index,
    View,
}

impl Noun {
    /// None for a thing that has no bearing on tables.
    fn read(cursor: &mut Cursor<'_>) -> Result<Option<Self>, Finding> {
        let spellings = [
            ("KEYSPACE", Self::Keyspace),
            ("SCHEMA", Self::Keyspace),
            ("TABLE", Self::Table),
            ("COLUMNFAMILY", Self::Table),
            ("TYPE", Self::Type),
            ("INDEX", Self::Index),
            ("CUSTOM INDEX", Self::Index),
            ("MATERIALIZED VIEW", Self::View),
        ];
        for (words, noun) in spellings {
            if cursor.accept(words) {
                return Ok(Some(noun));
            }
        }

        if cursor.next.is_any(&SKIPPED_NOUNS) {
            return Ok(None);
        }
        Err(cursor.expected("a word such as TABLE or TYPE"))
    }

    fn word(self) -> &'static str {
        match self {
            Self::Keyspace => "keyspace",
            Self::Table => "table",
            Self::Type => "type",
            Self::Index => "index",
            Self::View => "view",
        }
    }

    fn is_in(self, keyspace: &Keyspace, name: &str) -> bool {
        match self {
            Self::Keyspace => keyspace.options.is_some(),
            Self::Table => keyspace.tables.contains_key(name),
            Self::Type => keyspace.types.contains_key(name),
            Self::Index => keyspace.has_index(name),
            Self::View => keyspace.views.contains_key(name),
        }
    }
}

fn skip_line(cursor: &mut Cursor<'_>) -> Result<(), Finding> {
    cursor.advance();
    while !cursor.is_at_end_of_statement() && !cursor.is_at_start_of_line() {
        cursor.skip()?;
    }
    Ok(())
}

fn exists_already(place: &Cursor<'_>, noun: Noun, name: &str) -> Finding {
    let message = format!("{} {} exists already", noun.word(), name::show(name));
    place.error(message).hint("give each statement once")
}

fn missing(place: &Cursor<'_>, noun: Noun, keyspace: &Keyspace, name: &str) -> Finding {
    let tables = keyspace.tables.keys().map(String::as_str);
    let hint = match suggest::nearest(name, tables) {
        Some(table) if noun == Noun::Table => format!("did you mean `{}`?", name::show(table)),
        _ => "the statement that creates it must come first".to_owned(),
    };

    let name = TableName::new(&keyspace.name, name);
    let message = format!("{} {name} does not exist", noun.word());
    place.error(message).hint(hint)
}
