//! The code in the docs.

/// Each fenced block's language and content.
pub fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap_or((block, ""))).collect()
}

/// The content of the one fenced block of that language.
#[track_caller]
pub fn only_block<'a>(page: &'a str, language: &str) -> &'a str {
    match Vec::from_iter(blocks(page).into_iter().filter(|(found, _)| *found == language))[..] {
        [(_, content)] => content,
        ref found => panic!("the page has {} blocks of {language}", found.len()),
    }
}
