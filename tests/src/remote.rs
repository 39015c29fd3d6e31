//! A sandbox as another machine: behind a plain pipe, or behind a stand-in for ssh.

use std::fs;

use supermux_core::RemoteHost;

use crate::{Sandbox, Signal, binary, try_signal, wait_until};

impl Sandbox {
    /// Reached through a `supermux proxy` that has this sandbox's environment.
    pub fn as_remote_host(&self) -> RemoteHost {
        let program = binary("supermux").to_string_lossy().into_owned();
        RemoteHost::command(self.env_words().chain([program, "proxy".into()])).expect("the command has words")
    }

    /// Lets this sandbox's `--host NAME` reach `far`, where supermux is installed off the `PATH`.
    ///
    /// Like ssh, the stand-in joins its arguments for a shell, which starts in the home directory. It first runs
    /// the script that [`Self::before_login`] has given.
    pub fn reach(&mut self, name: &str, far: &Self) {
        let programs = far.home().join(".local/bin");
        fs::create_dir_all(&programs).expect("the folder is made");
        let _ = std::os::unix::fs::symlink(binary("supermux"), programs.join("supermux"));
        let login = format!("cd {:?}; exec {} sh -c \"$*\"", far.home(), shell_words::join(far.env_words()));
        self.write(self.root().join(format!("hosts/{name}")), login);
        self.before_login(name, "");
        let hosts = self.root().join("hosts");
        let script = format!(r#"host={hosts:?}/$1; shift; echo >>"$host.logins"; . "$host.before"; . "$host""#);
        self.install("ssh", &script);
        self.set_env("SUPERMUX_SSH", "ssh");
    }

    /// A shell script that each login on that host begins with.
    pub fn before_login(&self, name: &str, script: &str) {
        let staged = self.write(self.root().join("hosts/.staged"), script);
        fs::rename(staged, self.root().join(format!("hosts/{name}.before"))).expect("the script is put in place");
    }

    /// How often that host has been dialled.
    pub fn logins(&self, name: &str) -> usize {
        self.read(self.root().join(format!("hosts/{name}.logins"))).map_or(0, |lines| lines.len())
    }

    /// The proxies that serve this sandbox's sessions.
    pub fn proxies(&self) -> Vec<u32> {
        let proxies = self.processes().into_iter().filter(|process| process.command.ends_with("supermux proxy"));
        proxies.map(|process| process.pid).collect()
    }

    /// Waits for a line to this sandbox, and kills it.
    pub fn drop_line(&self) {
        wait_until("a proxy is killed", || self.proxies().into_iter().any(|pid| try_signal(pid, Signal::KILL)));
    }

    fn env_words(&self) -> impl Iterator<Item = String> + use<> {
        let variables = self.environment().into_iter().map(|(name, value)| format!("{name}={value}"));
        ["env".into(), "-i".into()].into_iter().chain(variables)
    }
}
