//! HTTP requests that trust the roots, and take the proxy, that an environment names.

use std::{ffi::OsStr, path::Path};

use attohttpc::{ProxySettings, Session};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::read_text;

const MAX_BUNDLE_BYTES: u64 = 16 << 20;

/// A client that follows no redirect. It trusts the system's roots, and those in the files that `root_variables` name.
pub fn client<'a>(root_variables: &[&str], variable: impl Fn(&str) -> Option<&'a OsStr>) -> Result<Session, String> {
    let mut roots = openssl_probe::probe().cert_file.and_then(|file| certificates(&file).ok()).unwrap_or_default();
    for name in root_variables {
        if let Some(file) = variable(name) {
            roots.extend(certificates(file.as_ref()).map_err(|cause| format!("{name} names {file:?}: {cause}"))?);
        }
    }
    let mut client = Session::new();
    roots.into_iter().for_each(|root| client.add_root_certificate(root));
    client.proxy_settings(proxy(variable)?);
    client.follow_redirects(false);
    Ok(client)
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let text = read_text(file, MAX_BUNDLE_BYTES).map_err(|error| error.to_string())?;
    // One odd certificate in a bundle would fail the whole request.
    let is_usable = |certificate: &CertificateDer<'_>| RootCertStore::empty().add(certificate.clone()).is_ok();
    let found = Vec::from_iter(CertificateDer::pem_slice_iter(text.as_bytes()).flatten().filter(is_usable));
    if found.is_empty() { Err("it holds no PEM certificate".into()) } else { Ok(found) }
}

fn proxy<'a>(variable: impl Fn(&str) -> Option<&'a OsStr>) -> Result<ProxySettings, String> {
    let get = |name: &str| variable(&name.to_lowercase()).or(variable(name))?.to_str().map(str::trim);
    let exempt = get("NO_PROXY").unwrap_or_default();
    let mut settings = ProxySettings::builder();
    if let Some(proxy) = get("HTTPS_PROXY").or(get("ALL_PROXY")).filter(|_| exempt != "*") {
        let url = if proxy.contains("://") { proxy.to_owned() } else { format!("http://{proxy}") };
        // The value can hold a password, so the message leaves it out.
        let url = url.parse().ok().filter(|_| url.starts_with("http"));
        settings = settings.https_proxy(Some(url.ok_or("HTTPS_PROXY is not an http or https URL")?));
    }
    let hosts = exempt.split(',').map(|host| host.trim().trim_start_matches('.')).filter(|host| !host.is_empty());
    Ok(hosts.fold(settings, |settings, host| settings.add_no_proxy_host(host)).build())
}
