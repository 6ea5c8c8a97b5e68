//! Reads the commands and files that the manual prints, so that tests can run them as they stand.

/// The code blocks under a heading of the page.
pub fn blocks<'a>(page: &'a str, heading: &str) -> Vec<&'a str> {
    let (_, section) = page.split_once(&format!("# {heading}\n")).unwrap();
    let section = section.split("\n## ").next().unwrap();

    let fenced = section.split("```").skip(1).step_by(2);
    fenced
        .map(|block| block.split_once('\n').unwrap().1)
        .collect()
}
