//! `completions` and `manual`, which describe the command line and need no daemon.

use cassmask_schemas::Error;
use clap::Command;
use clap_complete::{Shell, generate};

use crate::{arguments::ManualFormat, exit, output::Output, render};

pub fn completions(mut root: Command, shell: Shell, output: &Output) -> Result<u8, Error> {
    let mut script = Vec::new();
    let program = root.get_name().to_owned();
    generate(shell, &mut root, program, &mut script);
    let script = String::from_utf8_lossy(&script);

    output.show(&script, script.trim_end())?;
    Ok(exit::SUCCESS)
}

pub fn manual(root: Command, format: ManualFormat, output: &Output) -> Result<u8, Error> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    let page = match format {
        ManualFormat::Markdown => render::manual::markdown(&root),
        ManualFormat::Man => render::man_page::man_page(&root),
    };

    output.show(&page, page.trim_end())?;
    Ok(exit::SUCCESS)
}
