//! Reads a CQL `WHERE` clause, for rows that no server is there to select.

use super::{
    cursor::Cursor,
    terms::{self, Term},
    tokens::Kind,
};
use crate::{
    Finding,
    cql::{
        ColumnKind, CqlType, TableSchema,
        condition::{Condition, Operator, Relation, Subject},
        name,
    },
    suggest,
};

/// The forms that `parse_condition` takes.
pub const CONDITION_FORMS: &str = "a backup's `where` joins relations with AND. Each compares a column, \
    a tuple of clustering columns, `map[key]` or `token(...)` by =, <, <=, >, >=, IN, CONTAINS or \
    CONTAINS KEY with a constant or with the present time; use an `if` rule for anything else";

const OPERATORS: [(&str, Operator); 8] = [
    ("< =", Operator::AtMost),
    ("> =", Operator::AtLeast),
    ("<", Operator::Less),
    (">", Operator::Greater),
    ("=", Operator::Equal),
    ("IN", Operator::In),
    ("CONTAINS KEY", Operator::ContainsKey),
    ("CONTAINS", Operator::Contains),
];

/// `now` is what the functions for the present time give, in milliseconds.
pub fn parse_condition(text: &str, schema: &TableSchema, now: i64) -> Result<Condition, Finding> {
    let mut parser = Parser {
        cursor: Cursor::new("where", text),
        schema,
        now,
    };

    let mut relations = vec![parser.relation_in_brackets()?];
    while parser.cursor.accept("AND") {
        relations.push(parser.relation_in_brackets()?);
    }
    if parser.cursor.next.kind != Kind::End {
        return Err(parser.cursor.expected("`AND`"));
    }
    Ok(Condition::new(schema, relations))
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    schema: &'a TableSchema,
    now: i64,
}

impl Parser<'_> {
    fn relation_in_brackets(&mut self) -> Result<Relation, Finding> {
        let mut depth = 0;
        while !self.is_at_tuple() && self.cursor.accept("(") {
            depth += 1;
        }

        let relation = self.relation()?;
        for _ in 0..depth {
            self.cursor.expect(")")?;
        }
        Ok(relation)
    }

    fn is_at_tuple(&self) -> bool {
        let mut ahead = self.cursor;
        ahead.accept("(") && ahead.names().is_ok() && ahead.accept(")")
    }

    fn relation(&mut self) -> Result<Relation, Finding> {
        let (subject, ty) = self.subject()?;

        let place = self.cursor;
        let mut operators = OPERATORS.into_iter();
        let Some((_, operator)) = operators.find(|(words, _)| self.cursor.accept(words)) else {
            return Err(self.cursor.expected("an operator"));
        };
        let Some(operand_type) = self.operand_type(&subject, operator, &ty) else {
            return Err(place.error(format!("this operator does not go with the type {ty}")));
        };

        let values = if operator == Operator::In {
            self.values_in_brackets(&operand_type)?
        } else {
            vec![self.value(&operand_type)?]
        };
        Ok(Relation {
            subject,
            operator,
            operand_type,
            values,
        })
    }

    fn subject(&mut self) -> Result<(Subject, CqlType), Finding> {
        let place = self.cursor;
        let columns = &self.schema.columns;

        if self.cursor.accept("TOKEN (") {
            let positions = self.columns_until_bracket()?;
            if !positions
                .into_iter()
                .eq(self.schema.range(ColumnKind::Partition))
            {
                return Err(
                    place.error("token() takes the partition key's columns, in their order")
                );
            }
            return Ok((Subject::Token, CqlType::BigInt));
        }

        if self.cursor.accept("(") {
            let positions = self.columns_until_bracket()?;
            let run = positions[0]..positions[0] + positions.len();
            let is_clustering =
                |position: &usize| columns[*position].kind == ColumnKind::Clustering;
            if !positions.iter().all(is_clustering) || !positions.into_iter().eq(run.clone()) {
                return Err(place.error("a tuple takes clustering columns, in their order"));
            }

            let types = columns[run.clone()].iter().map(|column| column.ty.clone());
            return Ok((Subject::Clustering(run), CqlType::Tuple(types.collect())));
        }

        let position = self.column()?;
        let column = &columns[position];
        if !self.cursor.accept("[") {
            return Ok((Subject::Column(position), column.ty.clone()));
        }

        let (CqlType::Map(key_type, value_type), true) = (&column.ty, column.multi_cell) else {
            return Err(place.error("only a map that is not frozen takes `[key]`"));
        };
        let key = self.value(key_type)?;
        self.cursor.expect("]")?;
        Ok((Subject::Entry(position, key), CqlType::clone(value_type)))
    }

    fn column(&mut self) -> Result<usize, Finding> {
        let place = self.cursor;
        let column = self.cursor.name()?;

        self.schema.position(&column).ok_or_else(|| {
            let known = self.schema.columns.iter().map(|known| known.name.as_str());
            let table = &self.schema.name;
            place
                .error(format!(
                    "column `{}` is not in {table}",
                    name::show(&column)
                ))
                .hint(suggest::name_hint(&column, known))
        })
    }

    fn columns_until_bracket(&mut self) -> Result<Vec<usize>, Finding> {
        let mut positions = vec![self.column()?];
        while self.cursor.accept(",") {
            positions.push(self.column()?);
        }
        self.cursor.expect(")")?;
        Ok(positions)
    }

    /// None where the server refuses the operator.
    fn operand_type(&self, subject: &Subject, operator: Operator, ty: &CqlType) -> Option<CqlType> {
        let (is_column, is_multi_cell) = match subject {
            Subject::Column(position) => (true, self.schema.columns[*position].multi_cell),
            Subject::Entry(..) if operator != Operator::Equal => return None,
            Subject::Entry(..) | Subject::Clustering(_) | Subject::Token => (false, false),
        };

        let operand = match (operator, ty) {
            (
                Operator::Contains,
                CqlType::List(item) | CqlType::Set(item) | CqlType::Map(_, item),
            )
            | (Operator::ContainsKey, CqlType::Map(item, _))
                if is_column =>
            {
                item
            }
            (Operator::Contains | Operator::ContainsKey, _) => return None,
            _ if is_multi_cell => return None,
            (Operator::Equal | Operator::In, _) => ty,
            (_, CqlType::Duration) => return None,
            _ => ty,
        };
        Some(operand.clone())
    }

    fn values_in_brackets(&mut self, ty: &CqlType) -> Result<Vec<Vec<u8>>, Finding> {
        self.cursor.expect("(")?;

        let mut values = Vec::new();
        while !self.cursor.accept(")") {
            if !values.is_empty() {
                self.cursor.expect(",")?;
            }
            values.push(self.value(ty)?);
        }
        Ok(values)
    }

    fn value(&mut self, ty: &CqlType) -> Result<Vec<u8>, Finding> {
        let place = self.cursor;
        match terms::read(&mut self.cursor, ty, self.now)? {
            Term::Value(bytes) => Ok(bytes),
            Term::Null => Err(place.error("nothing compares with null")),
        }
    }
}
