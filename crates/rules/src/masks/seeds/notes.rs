//! Tells the titles, comments and totals that people leave in a seed file from its data.

use std::sync::LazyLock;

use cassmask_model::Finding;
use regex::Regex;

use super::{cells::is_error_code, rows::Row};

/// How far below a title the real header is looked for.
const TITLE_ROWS: usize = 5;

/// What the headers of seed files are usually made of.
const HEADER_WORDS: &str = "\
    address amount birth city code company country customer date domain e email family first \
    firstname full given id job last lastname mail name nickname number occupation of phone \
    postcode price seed street surname text title town user username value word zip";

static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(#+(\s|$)|//|/\*|--\s|<!--|[;%*]+\s)"));
static DECORATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(```|~~~|[-=_][-=_+|: ]{2,}$|sep=\W*$)"));
static TOTAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^(grand\ |sub-?\ ?)? (totals?|totale|summe|gesamt\w*) (\ (rows|records|count))? \s* ($|[:=(0-9])
        | ^(sum|count|average|rows|records) \s* [:=]
        | ^\(? [0-9][0-9,.]* \ (rows?|records?|row\(s\)|entries|results?) (\W|$)",
    )
});
static FOOTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^\W* (end\ of\ (file|list|report|data|export) | page\ [0-9]+\ of | (source|notes?):\s
        | (report\ )?(generated|exported|printed) (:|\ (on|at|by|from|[0-9])))",
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Without `seed_column` the first row is the header. If it were a title, the real header would
/// become a value.
pub fn check_no_title(file: &str, first: &Row<'_>, body: &[Row<'_>]) -> Result<(), Finding> {
    let name = first.field(0);
    let Some(next) = body.first() else {
        return Ok(());
    };
    let below = &body[..body.len().min(TITLE_ROWS)];

    let is_identifier = name
        .chars()
        .all(|c| c.is_lowercase() || c.is_ascii_digit() || "_-".contains(c));
    let is_title = if is_identifier || is_usual_header(name) {
        is_header_of(next, &body[1..])
    } else {
        reads_like_prose(name)
            || below
                .iter()
                .any(|row| row.follows_gap || is_usual_header(row.field(0)))
            || stands_out(next, &body[1..])
    };
    if !is_title {
        return Ok(());
    }

    let finding = Finding::error("this line may be a title or a comment, and not the header");
    let hint = format!(
        "name the header in `seed_column`; if this line is the header, add seed_column: {name:?}"
    );
    Err(finding.at(format!("{file}:{}", first.line)).hint(hint))
}

/// Under a line that could itself be the header, a word such as `first` or `mail` may just as well
/// be a value.
fn is_header_of(row: &Row<'_>, values: &[Row<'_>]) -> bool {
    let text = row.field(0);
    let is_alone = !values
        .iter()
        .take(TITLE_ROWS)
        .any(|value| is_usual_header(value.field(0)));
    let is_plain_word = text.chars().all(char::is_lowercase) && !text.contains("name");

    !values.is_empty()
        && is_usual_header(text)
        && is_alone
        && (!is_plain_word || stands_out(row, values))
}

fn is_usual_header(text: &str) -> bool {
    let is_known = |word: &str| {
        HEADER_WORDS
            .split(' ')
            .any(|known| word == known || word.strip_suffix('s') == Some(known))
    };
    !text.is_empty() && text.to_lowercase().split([' ', '_', '-']).all(is_known)
}

fn reads_like_prose(text: &str) -> bool {
    let is_marked =
        text.starts_with(['#', '/', '-', '*', ';', '%', '<', '`', '~', '=']) || text.contains(':');
    let has_year = text
        .split(|c: char| !c.is_ascii_digit())
        .any(|digits| digits.len() >= 4);
    is_marked || has_year || text.split_whitespace().count() >= 4
}

/// Whether the row lacks something that all of the others have, as a header above its values does.
fn stands_out(row: &Row<'_>, others: &[Row<'_>]) -> bool {
    let traits: [fn(&str) -> bool; 3] = [
        |text| text.contains(char::is_uppercase),
        |text| text.contains(char::is_numeric),
        |text| text.contains('@'),
    ];
    let is_lacking = |has: fn(&str) -> bool| {
        !has(row.field(0)) && others.iter().all(|other| has(other.field(0)))
    };
    !others.is_empty() && traits.into_iter().any(is_lacking)
}

/// Refuses the first row under the header that does not look like data. `position` is the wanted
/// column.
pub fn check_all_data(
    file: &str,
    header: &Row<'_>,
    body: &[Row<'_>],
    position: usize,
) -> Result<(), Finding> {
    // Colours, hashtags and flat numbers start with `#` too, but then most rows do.
    let marked = body
        .iter()
        .filter(|row| row.text.starts_with('#') && !COMMENT.is_match(row.text))
        .count();
    let is_hash_data = marked * 2 > body.len();

    for (index, row) in body.iter().enumerate() {
        // Quotes say that a row is data, unless the file has them everywhere.
        if row.is_quoted() && !header.is_quoted() {
            continue;
        }
        let Some(kind) = kind_of_note(header, body, index, position, is_hash_data) else {
            continue;
        };

        let quotes = if header.is_quoted() {
            "keep its double quotes and remove the header's"
        } else {
            "put it in double quotes"
        };
        let finding = Finding::error(format!("this line looks like {kind}, and not like a value"));
        let hint = format!("remove the line; if it is a value, {quotes}");
        return Err(finding.at(format!("{file}:{}", row.line)).hint(hint));
    }
    Ok(())
}

/// What the row at `index` looks like, in the words of the message. None if it looks like data.
fn kind_of_note(
    header: &Row<'_>,
    body: &[Row<'_>],
    index: usize,
    position: usize,
    is_hash_data: bool,
) -> Option<&'static str> {
    let row = &body[index];
    let is_last = index + 1 == body.len();

    let mut filled_cells = row.fields.iter().filter(|field| !field.is_empty());
    let label = filled_cells.next().map_or("", String::as_str);
    let is_alone = filled_cells.next().is_none();

    if repeats(header, row, position) {
        return Some("the header again");
    }
    if COMMENT.is_match(label) || (!is_hash_data && is_hash_word(label)) {
        return Some("a comment");
    }

    let is_ruled = row.fields.iter().all(|field| field.starts_with('-'));
    if DECORATION.is_match(label) && (is_alone || is_ruled) {
        return Some("a fence or a ruled line");
    }

    let names_total = TOTAL.is_match(label) || TOTAL.is_match(row.field(position));
    if names_total || (is_last && is_summary_word(label)) {
        return Some("a total");
    }

    let is_closing_remark = is_last && is_set_apart(row, &body[..index]);
    if is_alone && (FOOTER.is_match(label) || is_closing_remark) {
        return Some("a footer");
    }
    None
}

/// Some of these are names too, so they count only in the last row.
fn is_summary_word(text: &str) -> bool {
    [
        "sum",
        "count",
        "average",
        "somme",
        "suma",
        "totaal",
        "итого",
        "合计",
        "合計",
    ]
    .contains(&text.to_lowercase().as_str())
}

/// `#checked by Ann`, but not `#12 Mill Lane` or a spreadsheet's `#N/A`.
fn is_hash_word(text: &str) -> bool {
    let is_word = text
        .strip_prefix('#')
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    is_word && !is_error_code(text)
}

/// Files joined end to end repeat their header, and so does a title that is the column's name.
fn repeats(header: &Row<'_>, row: &Row<'_>, position: usize) -> bool {
    let name = header.field(position);
    !name.is_empty()
        && row
            .field(position)
            .trim_start_matches('\u{feff}')
            .eq_ignore_ascii_case(name)
}

/// Whether a last row stands under an empty line, and has more words than any row above.
fn is_set_apart(row: &Row<'_>, above: &[Row<'_>]) -> bool {
    let words = |row: &Row<'_>| row.text.split_whitespace().count();
    row.follows_gap
        && words(row) >= 3
        && !above.is_empty()
        && above.iter().all(|other| words(other) < words(row))
}
