//! `configure` and `permissions`.

use supermux_core::ConfigurationPatch;

use crate::{
    args::{Configure, SetPermissions, Setting},
    context::Context,
    failure::Result,
    render::status,
};

pub(super) async fn configure(context: &mut Context, args: Configure) -> Result {
    let mut patch = ConfigurationPatch::default();
    let values =
        [(Setting::Model, args.model.model), (Setting::Effort, args.model.effort), (Setting::Tier, args.model.tier)];
    for (setting, value) in values.iter().filter(|(setting, value)| value.is_some() || args.reset.contains(setting)) {
        patch = match setting {
            Setting::Model => patch.model(value.as_deref()),
            Setting::Effort => patch.reasoning_effort(value.as_deref()),
            Setting::Tier => patch.service_tier(value.as_deref()),
        };
    }
    let session = context.session(&args.session).await?;
    let applied = if patch == ConfigurationPatch::default() { None } else { Some(session.configure(patch).await?) };
    let snapshot = session.snapshot().await?;
    status::setting(&mut context.output, "configuration", session.id(), &snapshot.configuration, applied)
}

pub(super) async fn permissions(context: &mut Context, args: SetPermissions) -> Result {
    let (client, session) = context.connect_to(&args.session).await?;
    let snapshot = session.snapshot().await?;
    let (permissions, applied) = match &args.mode {
        Some(text) => {
            let permissions = client.agents().parse_permissions(&snapshot.agent, text).await?;
            (Some(permissions.clone()), Some(session.set_permissions(permissions).await?))
        }
        None => (snapshot.permissions, None),
    };
    status::setting(&mut context.output, "permissions", session.id(), &permissions, applied)
}
