//! `completions` and `manual`, which describe the command line and need no daemon.

use cassmask_schemas::Error;
use clap::CommandFactory;
use clap_complete::{Shell, generate};

use crate::{
    arguments::{Arguments, ManualFormat},
    context::Context,
    exit, render,
};

pub fn completions(shell: Shell, context: &Context) -> Result<u8, Error> {
    let mut script = Vec::new();
    generate(shell, &mut Arguments::command(), "cassmaskctl", &mut script);
    let script = String::from_utf8_lossy(&script);

    context.output.show(&script, script.trim_end())?;
    Ok(exit::SUCCESS)
}

pub fn manual(format: ManualFormat, context: &Context) -> Result<u8, Error> {
    let mut root = Arguments::command().disable_help_subcommand(true);
    root.build();
    let page = match format {
        ManualFormat::Markdown => render::manual::markdown(&root),
        ManualFormat::Man => render::manual::man_page(root),
    };

    context.output.show(&page, page.trim_end())?;
    Ok(exit::SUCCESS)
}
