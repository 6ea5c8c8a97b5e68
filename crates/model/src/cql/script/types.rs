//! Reads types and the statements about user-defined ones. A type becomes the text that `system_schema` has for it.

use super::{cursor::Cursor, names::identifier, tokens::Kind};
use crate::{
    Finding,
    cql::{CqlType, UdtSources, name, types::MAX_DEPTH},
    suggest,
};

pub fn read_type(cursor: &mut Cursor<'_>, types: &UdtSources) -> Result<String, Finding> {
    read_nested(cursor, types, false, 0)
}

/// The server writes `frozen` around every collection and user-defined type inside a frozen one.
fn read_nested(
    cursor: &mut Cursor<'_>,
    types: &UdtSources,
    is_frozen: bool,
    depth: usize,
) -> Result<String, Finding> {
    if depth > MAX_DEPTH {
        return Err(cursor.error(format!("a type is nested more than {MAX_DEPTH} deep")));
    }
    let inner =
        |cursor: &mut Cursor<'_>, is_frozen| read_nested(cursor, types, is_frozen, depth + 1);

    let text = if cursor.accept("frozen <") {
        inner(cursor, true)?
    } else if cursor.accept("list <") {
        frozen_if(is_frozen, format!("list<{}>", inner(cursor, is_frozen)?))
    } else if cursor.accept("set <") {
        frozen_if(is_frozen, format!("set<{}>", inner(cursor, is_frozen)?))
    } else if cursor.accept("map <") {
        let key = inner(cursor, is_frozen)?;
        cursor.expect(",")?;
        let value = inner(cursor, is_frozen)?;
        frozen_if(is_frozen, format!("map<{key}, {value}>"))
    } else if cursor.accept("tuple <") {
        let mut fields = vec![inner(cursor, true)?];
        while cursor.accept(",") {
            fields.push(inner(cursor, true)?);
        }
        format!("frozen<tuple<{}>>", fields.join(", "))
    } else if cursor.accept("vector <") {
        let element = inner(cursor, false)?;
        cursor.expect(",")?;
        format!("vector<{element}, {}>", read_dimensions(cursor)?)
    } else {
        return read_named(cursor, types, is_frozen);
    };

    cursor.expect(">")?;
    Ok(text)
}

fn frozen_if(is_frozen: bool, text: String) -> String {
    if is_frozen {
        format!("frozen<{text}>")
    } else {
        text
    }
}

fn read_dimensions(cursor: &mut Cursor<'_>) -> Result<usize, Finding> {
    let Ok(dimensions) = cursor.next.source.parse() else {
        return Err(cursor.expected("the number of dimensions"));
    };
    cursor.advance();
    Ok(dimensions)
}

/// A native type, a user-defined one, or a Java class in quotes.
fn read_named(
    cursor: &mut Cursor<'_>,
    types: &UdtSources,
    is_frozen: bool,
) -> Result<String, Finding> {
    if cursor.next.kind == Kind::Text {
        return Ok(cursor.advance().source.to_owned());
    }
    if cursor.accept("varchar") {
        return Ok("text".into());
    }
    if cursor.next.kind == Kind::Word && is_native(cursor.next.source) {
        return Ok(cursor.advance().source.to_lowercase());
    }
    if cursor.next.name().is_none() {
        return Err(cursor.expected("a type"));
    }

    let place = *cursor;
    let (_, name) = cursor.qualified_name()?;
    if !types.contains_key(&name) {
        return Err(no_such_type(&place, &name, types));
    }

    // In quotes, the name of a native type is a user-defined one.
    let shown = if is_native(&name) {
        name::quote(&name)
    } else {
        identifier(&name)
    };
    Ok(frozen_if(is_frozen, shown))
}

fn is_native(word: &str) -> bool {
    !CqlType::parse(&word.to_lowercase(), &UdtSources::new()).is_unsupported()
}

fn no_such_type(place: &Cursor<'_>, name: &str, types: &UdtSources) -> Finding {
    let hint = match suggest::nearest(name, types.keys().map(String::as_str)) {
        Some(known) => format!("did you mean `{}`?", name::show(known)),
        None => "its CREATE TYPE must come first".to_owned(),
    };
    place
        .error(format!("type {} does not exist", name::show(name)))
        .hint(hint)
}

/// What follows the name in CREATE TYPE.
pub fn read_fields(
    cursor: &mut Cursor<'_>,
    types: &UdtSources,
) -> Result<Vec<(String, String)>, Finding> {
    let mut fields = Vec::new();

    cursor.expect("(")?;
    while !cursor.accept(")") {
        add_field(cursor, &mut fields, types, false)?;
        if !cursor.accept(",") && !cursor.next.is(")") {
            return Err(cursor.expected("`,` or `)`"));
        }
    }
    Ok(fields)
}

/// What follows the name in ALTER TYPE.
pub fn alter_fields(
    cursor: &mut Cursor<'_>,
    fields: &mut Vec<(String, String)>,
    types: &UdtSources,
) -> Result<(), Finding> {
    if cursor.accept("ADD") {
        let may_exist = cursor.accept("IF NOT EXISTS");
        return add_field(cursor, fields, types, may_exist);
    }
    if !cursor.accept("RENAME") {
        return Err(cursor.expected("ADD or RENAME"));
    }

    let may_be_missing = cursor.accept("IF EXISTS");
    loop {
        let place = *cursor;
        let from = cursor.name()?;
        cursor.expect("TO")?;
        let to = cursor.name()?;

        if let Some((field, _)) = fields.iter_mut().find(|(field, _)| *field == from) {
            *field = to;
        } else if !may_be_missing {
            return Err(place.error(format!("the type has no field `{}`", name::show(&from))));
        }
        if !cursor.accept("AND") {
            return Ok(());
        }
    }
}

fn add_field(
    cursor: &mut Cursor<'_>,
    fields: &mut Vec<(String, String)>,
    types: &UdtSources,
    may_exist: bool,
) -> Result<(), Finding> {
    let place = *cursor;
    let name = cursor.name()?;
    let declared = read_type(cursor, types)?;

    if fields.iter().all(|(field, _)| *field != name) {
        fields.push((name, declared));
    } else if !may_exist {
        return Err(place.error(format!("field `{}` exists already", name::show(&name))));
    }
    Ok(())
}
