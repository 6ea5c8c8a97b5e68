//! Finds the definition of the mask that a ruleset names, or says what to use instead.

use cassmask_model::{Finding, cql::CqlType, suggest};

use super::{ALIASES, ALL, Definition};
use crate::yaml::Node;

/// The definition that a mask's `type` names, by its name or an alias and in any letter case.
pub fn definition(mask: &Node) -> Result<&'static Definition, Finding> {
    let no_type = || {
        mask.error("a mask needs a `type`")
            .hint("write it like this: {type: imitate}")
    };
    let type_node = mask.get("type").ok_or_else(no_type)?;
    let typed = type_node.text().ok_or_else(no_type)?;

    let alias = ALIASES
        .iter()
        .find(|(alias, _)| alias.eq_ignore_ascii_case(typed));
    let name = alias.map_or(typed, |(_, name)| name);

    ALL.iter()
        .find(|known| known.name.eq_ignore_ascii_case(name))
        .ok_or_else(|| unknown_mask(type_node, typed))
}

/// Refuses an input that the mask cannot take, and lists the masks that are made for that input.
pub fn check_input(mask: &Node, definition: &Definition, input: &CqlType) -> Result<(), Finding> {
    if (definition.takes.test)(input) {
        return Ok(());
    }

    // Only the masks that take anything take a duration.
    let mut fitting: Vec<&str> = ALL
        .iter()
        .filter(|other| (other.takes.test)(input) && !(other.takes.test)(&CqlType::Duration))
        .map(|other| other.name)
        .collect();
    fitting.push("from_fixed");

    let type_node = mask.get("type").unwrap_or(mask);
    let message = format!(
        "`{}` takes {}, not {input}",
        definition.name, definition.takes.words
    );
    let hint = format!("for {input} there are {}", fitting.join(", "));
    Err(type_node.error(message).hint(hint))
}

fn unknown_mask(node: &Node, typed: &str) -> Finding {
    let instead = match typed.to_lowercase().as_str() {
        "secure_shuffle" => "from_file or from_choices",
        "from_unique" | "imitate_nz_ird" => "imitate_unique",
        "brazilian_cpf" => "imitate",
        "xml" => "replace_regex",
        _ => {
            let hint = suggest::hint(typed, ALL.iter().map(|known| known.name));
            return node.error(format!("unknown mask `{typed}`")).hint(hint);
        }
    };

    node.error(format!("the mask `{typed}` is not supported"))
        .hint(format!("use {instead}"))
}
