//! The man page, made from the command line's grammar. It holds every command, so that one page is all there is to install.

use std::io::{self, Write};

use clap::{Arg, Command};
use clap_mangen::Man;

pub fn man_page(root: &Command) -> String {
    let mut page = Vec::new();

    // Writing to a vector cannot fail.
    _ = write_page(root, &mut page);
    String::from_utf8_lossy(&page).into()
}

fn write_page(root: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let man = Man::new(root.clone());
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_description_section(page)?;
    write_as_it_stands(root.get_before_help(), page)?;
    man.render_options_section(page)?;

    writeln!(page, ".SH COMMANDS")?;
    write_commands(root, page)?;

    writeln!(page, ".SH \"EXIT STATUS\"")?;
    write_as_it_stands(root.get_after_help(), page)?;
    writeln!(page, ".SH \"SEE ALSO\"")?;
    writeln!(page, "The manual is in /usr/share/doc/cassmask.")
}

/// Writes a subsection for each command below `parent` that can be run.
fn write_commands(parent: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands() {
        if command.has_subcommands() {
            write_commands(command, page)?;
        } else if !command.is_hide_set() {
            write_command(command, page)?;
        }
    }
    Ok(())
}

fn write_command(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let full_name = command.get_bin_name().unwrap_or_default();
    let hide_if_common = |argument: &Arg| {
        let is_common = argument.is_global_set() || argument.get_id() == "help";
        argument.clone().hide(is_common || argument.is_hide_set())
    };
    let alone = Command::new("command")
        .bin_name(full_name)
        .about(command.get_about().cloned().unwrap_or_default())
        .disable_help_flag(true)
        .args(command.get_arguments().map(hide_if_common));

    let man = Man::new(alone);
    let mut sections = Vec::new();
    man.render_synopsis_section(&mut sections)?;
    man.render_description_section(&mut sections)?;
    man.render_options_section(&mut sections)?;

    writeln!(page, ".SS \"{full_name}\"")?;
    for line in String::from_utf8_lossy(&sections).lines() {
        let is_heading = line.starts_with(".SH");
        writeln!(page, "{}", if is_heading { ".PP" } else { line })?;
    }
    write_as_it_stands(command.get_before_help(), page)
}

/// For examples and tables, whose lines must not be filled.
fn write_as_it_stands(text: Option<impl ToString>, page: &mut Vec<u8>) -> io::Result<()> {
    let Some(text) = text else {
        return Ok(());
    };

    writeln!(page, ".PP\n.nf")?;
    for line in text.to_string().lines() {
        let escaped = line.replace('\\', "\\e").replace('-', "\\-");
        writeln!(page, "\\&{}", escaped.replace('\'', "\\(aq"))?;
    }
    writeln!(page, ".fi")
}
