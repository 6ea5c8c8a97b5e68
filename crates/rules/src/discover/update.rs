//! Inserts a proposal into a ruleset's text, and leaves every character that is there in place.

use cassmask_model::Finding;

use super::additions::{Additions, indent, keep_entry};
use crate::yaml::{self, Node};

/// One item of a list or entry of a map, in both of YAML's styles.
struct Member {
    is_list_item: bool,
    lines: String,
    flow: String,
}

impl Member {
    fn item(text: &str) -> Self {
        Self {
            is_list_item: true,
            lines: format!("- {text}\n"),
            flow: text.into(),
        }
    }

    fn entry(text: String) -> Self {
        Self {
            is_list_item: false,
            lines: format!("{text}\n"),
            flow: text,
        }
    }
}

pub fn insert(text: &str, additions: &Additions) -> Result<String, Finding> {
    let mut document = Document { text: text.into() };

    for identity in &additions.identities {
        if identity.is_declared {
            for column in &identity.columns {
                let path = ["identities", &identity.name, "columns"];
                document.append(&path, &Member::item(column))?;
            }
            continue;
        }

        let mut settings = format!("columns: [{}]", identity.columns.join(", "));
        if let Some(masks) = &identity.masks {
            settings += &format!(", masks: [{masks}]");
        }
        let member = Member {
            lines: identity.lines(),
            ..Member::entry(format!(
                "{}: {{{settings}}}",
                yaml::quote_name(&identity.name)
            ))
        };
        document.append(&["identities"], &member)?;
    }

    for task in &additions.tasks {
        let member = Member {
            lines: task.lines(),
            ..Member::item(&task.flow())
        };
        document.append(&["tasks"], &member)?;
    }

    for (table, names) in &additions.keep {
        let root = document.root()?;
        let listed = root.get("keep").and_then(|keep| keep.get(table));
        let mut extends_list = listed.is_some_and(|node| node.list().is_some());
        // A list that is an alias, or has one, belongs to other tables too.
        extends_list &= document.is_plain_value(&root, &["keep", table]);

        if extends_list {
            for name in names {
                document.append(&["keep", table], &Member::item(name))?;
            }
        } else {
            document.append(&["keep"], &Member::entry(keep_entry(table, names)))?;
        }
    }
    Ok(document.text)
}

struct Document {
    text: String,
}

impl Document {
    fn root(&self) -> Result<Node, Finding> {
        yaml::parse("ruleset", self.text.as_bytes())
    }

    fn is_plain_value(&self, root: &Node, path: &[&str]) -> bool {
        let key = find_key(root, path);
        key.is_some_and(|key| !self.text[self.value_start(key)..].starts_with(['*', '&']))
    }

    /// Adds a member to the list or map at `path`. A top-level key is added if it is missing.
    fn append(&mut self, path: &[&str], member: &Member) -> Result<(), Finding> {
        let root = self.root()?;
        let Some(key) = find_key(&root, path) else {
            return self.append_section(path[0], member);
        };

        let start = self.value_start(key);
        let value = &self.text[start..];
        if value.starts_with(['[', '{']) && value.starts_with('[') == member.is_list_item {
            self.append_in_brackets(start, &member.flow);
            return Ok(());
        }

        let key_indent = key.place.column - 1;
        let is_on_own_line = self.text[..start].trim_end_matches(' ').ends_with('\n');
        let is_list = value.starts_with('-');
        let value_indent = start - self.line_start(start);
        let is_empty =
            value.is_empty() || (is_on_own_line && value_indent <= key_indent && !is_list);

        if is_empty {
            let end = self.line_end(self.offset(key));
            self.insert_lines(end, &indent(&member.lines, key_indent + 2));
        } else if is_on_own_line && is_list == member.is_list_item {
            let end = self.block_end(start, key_indent);
            self.insert_lines(end, &indent(&member.lines, value_indent));
        } else {
            let message = format!("cannot add to `{}` as it is written", path.join("."));
            return Err(key.error(message));
        }
        Ok(())
    }

    fn append_section(&mut self, name: &str, member: &Member) -> Result<(), Finding> {
        let root = self.root()?;
        let start = self.offset(&root);
        if self.text[start..].starts_with('{') {
            let (open, close) = if member.is_list_item {
                ('[', ']')
            } else {
                ('{', '}')
            };
            self.append_in_brackets(start, &format!("{name}: {open}{}{close}", member.flow));
        } else {
            let lines = format!("{name}:\n{}", indent(&member.lines, 2));
            self.insert_lines(self.text.len(), &indent(&lines, root.place.column - 1));
        }
        Ok(())
    }

    /// Inserts the member after the last one inside the bracket at `start`.
    fn append_in_brackets(&mut self, start: usize, member: &str) {
        let mut depth = 0;
        let mut end = start;
        for (offset, c) in significant(&self.text[start..]) {
            match c {
                '[' | '{' => depth += 1,
                ']' | '}' if depth == 1 => break,
                ']' | '}' => depth -= 1,
                _ => {}
            }
            end = start + offset + c.len_utf8();
        }

        let separator = match self.text[..end].chars().last() {
            Some('[' | '{') => "",
            Some(',') => " ",
            _ => ", ",
        };
        self.text.insert_str(end, &format!("{separator}{member}"));
    }

    /// The end of the last line of the block that starts at `start`, less the comments after it.
    fn block_end(&self, start: usize, key_indent: usize) -> usize {
        let mut offset = self.line_start(start);
        let mut end = offset;
        for line in self.text[offset..].split_inclusive('\n') {
            offset += line.len();
            let content = line.trim_start_matches(' ');
            if content.trim().is_empty() || content.starts_with('#') {
                continue;
            }

            // A list's dashes may stand right under its key.
            let line_indent = line.len() - content.len();
            let is_item = content.starts_with('-') && !content.starts_with("---");
            if line_indent < key_indent
                || (line_indent == key_indent && !is_item && !content.starts_with([']', '}']))
            {
                break;
            }
            end = offset;
        }
        end
    }

    fn insert_lines(&mut self, offset: usize, lines: &str) {
        let mut lines = lines.to_owned();
        if !self.text[..offset].ends_with('\n') {
            lines.insert(0, '\n');
        }
        if self.text.contains("\r\n") {
            lines = lines.replace('\n', "\r\n");
        }
        self.text.insert_str(offset, &lines);
    }

    /// Where the first thing after the key's colon stands, or the end of the text.
    fn value_start(&self, key: &Node) -> usize {
        let start = self.offset(key);
        let mut after_colon = significant(&self.text[start..])
            .skip_while(|(_, c)| *c != ':')
            .skip(1);
        after_colon
            .next()
            .map_or(self.text.len(), |(offset, _)| start + offset)
    }

    fn offset(&self, node: &Node) -> usize {
        let lines = self.text.split_inclusive('\n').take(node.place.line - 1);
        let line_start: usize = lines.map(str::len).sum();
        let before = self.text[line_start..].chars().take(node.place.column - 1);
        line_start + before.map(char::len_utf8).sum::<usize>()
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |index| index + 1)
    }

    fn line_end(&self, offset: usize) -> usize {
        let rest = self.text[offset..].find('\n');
        rest.map_or(self.text.len(), |index| offset + index + 1)
    }
}

/// The node of the last key on the path.
fn find_key<'a>(root: &'a Node, path: &[&str]) -> Option<&'a Node> {
    let (last, above) = path.split_last()?;
    let map = above.iter().try_fold(root, |node, name| node.get(name))?;
    let mut keys = map.entries()?.iter().map(|(key, _)| key);
    keys.find(|key| {
        key.text()
            .is_some_and(|text| text.eq_ignore_ascii_case(last))
    })
}

/// The characters of YAML text with their offsets, less spaces, comments and what is inside quotes.
fn significant(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut closer = None;
    let mut previous = ' ';
    let mut is_escaped = false;

    text.char_indices().filter(move |&(_, c)| {
        let before = previous;
        previous = c;
        match closer {
            Some(_) if is_escaped => is_escaped = false,
            Some('"') if c == '\\' => is_escaped = true,
            Some(end) if c == end => {
                closer = None;
                return end != '\n';
            }
            Some(_) => {}
            None if c == '#' && before.is_whitespace() => closer = Some('\n'),
            None => {
                // A doubled single quote ends one quotation and starts the next.
                let can_open = before.is_whitespace() || "[{,:'".contains(before);
                if can_open && (c == '"' || c == '\'') {
                    closer = Some(c);
                }
                return !c.is_whitespace();
            }
        }
        false
    })
}
