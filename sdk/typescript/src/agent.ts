// Agent definitions and session options, and how they go over the wire.

import type { InlineDefinition, McpServer, NewSession } from "./protocol.js";
import type { Route } from "./routes.js";
import type { Toolbox } from "./serving.js";
import type { Tool } from "./tool.js";

/** The server of the tools that are given to a session itself. Those of a definition are on one of its name. */
const OWN_SERVER = "tools";

export interface SessionOptions extends Omit<NewSession, "agent" | "definitions" | "environment"> {
  /** The agent's variables, in place of this process's. */
  env?: Record<string, string | undefined>;
  /** The model, as the agent names it. */
  model?: string;
  /** The reasoning effort, as the agent names it. */
  effort?: string;
  /** Added to the agent's own system prompt. */
  instructions?: string;
  /** Functions of this process that the agent can call. */
  tools?: readonly Tool[];
}

export interface AgentOptions extends Omit<SessionOptions, "env" | "id"> {
  /** 1 to 64 ASCII letters, digits, `_` or `-`. */
  name: string;
  /** The agent that runs it, such as `claude`, or a definition that it begins as a copy of. */
  harness: string | Agent;
  /** What it is good for. An agent that can delegate to it is told this. */
  description?: string;
  /** Whom it can delegate to, by the key that its model uses. */
  subagents?: Readonly<Record<string, Agent | string>>;
  /** Lets its model allow what its descendants ask for, unless the session's caller gave a policy. */
  approvesForSubagents?: boolean;
}

/** A role for an agent: its instructions, its tools, and whom it can delegate to. */
export interface Agent extends Readonly<AgentOptions> {
  readonly harness: string;
}

export function agent({ harness, ...options }: AgentOptions): Agent {
  return typeof harness === "string" ? { ...options, harness } : { ...harness, ...options };
}

export function newSession(route: Route, target: string | Agent, options: Omit<SessionOptions, "env">): NewSession {
  const members = [...team(target).values()];
  const definitions = Object.fromEntries(members.map((member) => [member.name, inline(route, member)]));
  return {
    ...wire(route, { ...options, cwd: route.directory(options.cwd) }, OWN_SERVER),
    agent: nameOf(target),
    definitions,
  };
}

export function toolbox(target: string | Agent | undefined, tools: readonly Tool[] | undefined): Toolbox {
  const members = target === undefined ? [] : [...team(target).values()];
  const servers = [...members, { name: OWN_SERVER, tools }];
  return new Map(servers.flatMap(({ name, tools }) => (tools?.length ? [[name, tools]] : [])));
}

/** The servers of the session itself. Those of its children stay as they were when it was created. */
export function ownServers(target: string | Agent | undefined, tools: readonly Tool[] | undefined): McpServer[] {
  return [...(typeof target === "object" ? server(target.name, target.tools) : []), ...server(OWN_SERVER, tools)];
}

function nameOf(target: string | Agent): string {
  return typeof target === "string" ? target : target.name;
}

function team(target: string | Agent, members = new Map<string, Agent>()): Map<string, Agent> {
  if (typeof target === "string" || members.get(target.name) === target) return members;
  if (members.has(target.name)) throw new TypeError(`two different definitions are named ${target.name}`);
  if (target.name === OWN_SERVER) throw new TypeError(`a definition cannot be named ${OWN_SERVER}`);
  members.set(target.name, target);
  for (const child of Object.values(target.subagents ?? {})) team(child, members);
  return members;
}

function inline(
  route: Route,
  { name, harness, description, subagents = {}, approvesForSubagents, ...options }: Agent,
): InlineDefinition {
  const names = Object.fromEntries(Object.entries(subagents).map(([key, child]) => [key, nameOf(child)]));
  return {
    description,
    approvesForSubagents,
    subagents: names,
    session: { ...wire(route, options, name), agent: harness },
  };
}

function server(name: string, tools: readonly Tool[] | undefined): McpServer[] {
  return tools?.length ? [{ name, tools: tools.map((tool) => tool.spec) }] : [];
}

function wire(route: Route, options: Omit<SessionOptions, "env">, serverName: string): NewSession {
  const { model, effort, instructions, tools, cwd, configuration, context, ...rest } = options;
  return {
    ...rest,
    cwd: cwd === undefined ? undefined : route.directory(cwd),
    configuration: { model, reasoningEffort: effort, ...configuration },
    context: {
      ...context,
      instructions: [...(context?.instructions ?? []), ...(instructions === undefined ? [] : [instructions])],
      mcpServers: [...(context?.mcpServers ?? []), ...server(serverName, tools)],
    },
  };
}
