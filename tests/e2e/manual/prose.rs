//! The commands and links in the running text.

use supermux_tests::Sandbox;

use super::{pages, read, root};

fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

#[test]
fn every_command_and_option_exists() {
    let sandbox = Sandbox::new();
    for page in pages() {
        let text = prose(&read(&page));
        for command in text.split('`').skip(1).step_by(2).filter_map(|code| code.strip_prefix("supermux ")) {
            let words: Vec<_> = command.split_whitespace().collect();
            let help = |depth: usize| sandbox.supermux(["help"]).args(&words[..depth.min(words.len())]).run();
            let depths: &[usize] = if words[0].starts_with(char::is_lowercase) { &[2, 1] } else { &[0] };
            let help = depths.iter().map(|depth| help(*depth)).find(|help| help.code == Some(0));
            let help = help.unwrap_or_else(|| panic!("{}: there is no `supermux {command}`", page.display())).stdout;
            for flag in words.iter().filter(|word| word.starts_with("--")) {
                assert!(
                    help.split_whitespace().any(|word| word == *flag),
                    "{}: no {flag} in {command}",
                    page.display()
                );
            }
        }
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_to_every_page() {
    for page in pages() {
        let text = prose(&read(&page));
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            assert!(root().join(&target).exists(), "{}: {link} is missing", page.display());
            assert!(anchor.is_empty() || anchors(&read(target)).any(|it| it == anchor), "{}: {link}", page.display());
        }
        if page.parent() == Some("docs".as_ref()) {
            assert!(read("README.md").contains(&format!("]({})", page.display())), "no link to {}", page.display());
        }
    }
}

fn anchors(page: &str) -> impl Iterator<Item = String> {
    let headings = page.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    headings.map(|heading| {
        heading.to_lowercase().replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && it != '-', "")
    })
}
