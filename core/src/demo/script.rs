//! The scripted agent's `[[directives]]`.

use std::{path::Path, time::Duration};

use serde_json::{Value, json};

use super::host::{Host, Stop};

const GATE_POLL: Duration = Duration::from_millis(10);

#[derive(Debug, PartialEq)]
enum Directive<'a> {
    Say(&'a str),
    Call(&'a str, Value),
    Permission(&'a str),
    Ask(Vec<&'a str>),
    Result,
    Gate(&'a str),
    Fail(&'a str),
}

/// `rules` has a text and its script by turns. A prompt with no script is said back.
pub(super) fn play(host: &mut Host, rules: &[String], prompt: &str) -> Result<(), Stop> {
    let rule = rules.as_chunks().0.iter().find(|[text, _]| prompt.contains(text.as_str()));
    let script = rule.map_or(prompt, |[_, script]| script);
    let directives = parse(script).map_err(Stop::Failed)?;
    if directives.is_empty() {
        return host.send_chunk(script, Duration::ZERO);
    }
    let mut result = String::new();
    for directive in directives {
        match directive {
            Directive::Say(text) => host.send_chunk(text, Duration::ZERO)?,
            Directive::Result => host.send_chunk(&result, Duration::ZERO)?,
            Directive::Call(tool, input) => result = host.call_tool(tool, &input)?,
            Directive::Permission(title) => {
                result = if host.ask_permission(title)? { "allowed" } else { "denied" }.into()
            }
            Directive::Ask(parts) => result = host.ask_question(parts[0], &parts[1..])?.unwrap_or("declined".into()),
            Directive::Gate(path) => {
                while !Path::new(path).exists() {
                    host.pause(GATE_POLL)?;
                }
            }
            Directive::Fail(why) => return Err(Stop::Failed(why.to_owned())),
        }
    }
    Ok(())
}

/// Text between directives is passed over, and so are brackets that no known verb follows.
fn parse<'a>(mut script: &'a str) -> Result<Vec<Directive<'a>>, String> {
    let mut directives = Vec::new();
    while let Some((_, inside)) = script.split_once("[[") {
        let (verb, rest) = inside.split_at(inside.find([' ', ']']).unwrap_or(inside.len()));
        let with_text: fn(&'a str) -> Directive<'a> = match verb {
            "call" => {
                let (call, after) = parse_call(rest.trim_start())?;
                directives.push(call);
                script = after;
                continue;
            }
            "say" => Directive::Say,
            "permission" => Directive::Permission,
            "ask" => |text| Directive::Ask(text.split('|').map(str::trim).collect()),
            "result" => |_| Directive::Result,
            "gate" => Directive::Gate,
            "fail" => Directive::Fail,
            _ => {
                script = inside;
                continue;
            }
        };
        let (text, after) = rest.split_once("]]").ok_or_else(|| format!("the script's [[{verb} has no ]]"))?;
        directives.push(with_text(text.strip_prefix(' ').unwrap_or(text)));
        script = after;
    }
    Ok(directives)
}

/// The input is read as JSON, so it can hold the script of a child.
fn parse_call(text: &str) -> Result<(Directive<'_>, &str), String> {
    let (tool, rest) = text.split_at(text.find([' ', ']']).unwrap_or(text.len()));
    let mut values = serde_json::Deserializer::from_str(rest).into_iter();
    let input = if rest.trim_start().starts_with(']') { Some(json!({})) } else { values.next().and_then(Result::ok) };
    let after = rest[values.byte_offset()..].trim_start().strip_prefix("]]");
    let (input, after) =
        input.zip(after).ok_or_else(|| format!("the script's [[call {tool:.80} needs JSON, then ]]"))?;
    Ok((Directive::Call(tool, input), after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_calls_input_can_hold_brackets_and_directives() {
        let script = r#"[[1]] go [[call run {"prompt": "[[say a]]", "n": [[1]]} ]][[call s/t]] [[say  b ]][[result]]"#;
        let run = Directive::Call("run", json!({"prompt": "[[say a]]", "n": [[1]]}));
        let expected = [run, Directive::Call("s/t", json!({})), Directive::Say(" b "), Directive::Result];
        assert_eq!(parse(script).unwrap(), expected);
    }

    #[test]
    fn a_malformed_directive_is_named() {
        for (script, cause) in [("[[say hi", "[[say has"), ("[[call add {a}]]", "[[call add"), ("[[call", "[[call")] {
            assert!(parse(script).unwrap_err().contains(cause), "{script}");
        }
    }
}
