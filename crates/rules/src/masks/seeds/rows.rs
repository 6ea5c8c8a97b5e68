//! Splits a seed file into rows, each of which knows its line.

use unicode_normalization::UnicodeNormalization;

pub struct Row<'a> {
    pub line: usize,
    /// The row as it was saved.
    pub text: &'a str,
    /// Trimmed, and without the empty ones at the end.
    pub fields: Vec<String>,
    /// The number of fields, the empty ones at the end included.
    pub width: usize,
    /// An empty row or line stands above this row.
    pub follows_gap: bool,
}

impl Row<'_> {
    pub fn field(&self, position: usize) -> &str {
        self.fields.get(position).map_or("", String::as_str)
    }

    /// Where a header has this name, in any letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        let name = comparable(name);
        self.fields
            .iter()
            .position(|field| comparable(field) == name)
    }

    /// Whether the row's first cell that is not empty stands in double quotes.
    pub fn is_quoted(&self) -> bool {
        self.text
            .trim_start_matches([',', ';', '\t', '|'])
            .starts_with('"')
    }
}

/// A header or filter value as it is compared: whatever its letter case, its Unicode form and the
/// space around it.
pub fn comparable(text: &str) -> String {
    text.trim().to_lowercase().nfc().collect()
}

/// The rows that are not empty, up to `limit`.
pub fn read(text: &str, separator: u8, limit: usize) -> Vec<Row<'_>> {
    let (start, table) = find_table(text);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(table.as_bytes());

    let mut rows = Vec::new();
    let mut record = csv::StringRecord::new();

    // The reader's own line numbers leave out the empty lines before a row, so lines are counted
    // here.
    let mut line = 1 + line_ends(&text[..start]);
    let mut counted = 0;
    let mut consumed = 0;
    let mut last_line = line;

    // Text in memory with rows of any length cannot fail to read.
    while rows.len() < limit && reader.read_record(&mut record).unwrap_or(false) {
        let end = reader.position().byte() as usize;
        let saved = table[consumed..end].trim_start_matches(['\r', '\n']);
        let row_start = end - saved.len();
        line += line_ends(&table[counted..row_start]);
        counted = row_start;
        consumed = end;

        let fields = fields_of(&record);
        if fields.is_empty() {
            continue;
        }

        let saved = saved.trim_end_matches(['\r', '\n']);
        rows.push(Row {
            line,
            text: saved,
            fields,
            width: record.len(),
            follows_gap: line > last_line + 1,
        });
        last_line = line + line_ends(saved);
    }
    rows
}

fn fields_of(record: &csv::StringRecord) -> Vec<String> {
    let mut fields: Vec<String> = record
        .iter()
        .map(|field| field.replace("\r\n", "\n"))
        .collect();
    while fields.last().is_some_and(String::is_empty) {
        fields.pop();
    }
    fields
}

fn line_ends(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_end = |index: &usize| match bytes[*index] {
        b'\n' => true,
        b'\r' => bytes.get(index + 1) != Some(&b'\n'),
        _ => false,
    };
    (0..bytes.len()).filter(is_end).count()
}

/// The table and where it starts, without a Markdown fence around it or Excel's `sep=` line above
/// it.
fn find_table(text: &str) -> (usize, &str) {
    let mut table = text.trim_end_matches('\u{1a}');
    let mut start = 0;

    let (first, after) = first_line(table);
    let last = table
        .trim_end()
        .rsplit(['\r', '\n'])
        .next()
        .unwrap_or_default();
    let closing = table.trim_end().len() - last.len();
    if is_fence(first) && is_fence(last.trim()) && after <= closing {
        table = &table[after..closing];
        start = after;
    }

    let (first, after) = first_line(table);
    let declared = first.trim_start_matches('"').to_lowercase();
    if declared
        .strip_prefix("sep=")
        .is_some_and(|rest| !rest.contains(char::is_alphanumeric))
    {
        table = &table[after..];
        start += after;
    }
    (start, table)
}

/// The first line that is not blank, trimmed, and where it ends.
fn first_line(text: &str) -> (&str, usize) {
    let rest = text.trim_start();
    let line = rest.split(['\r', '\n']).next().unwrap_or_default();
    let line = line.trim_end();

    let start = text.len() - rest.len();
    (line, start + line.len())
}

fn is_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}
