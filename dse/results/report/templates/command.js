// The run holds no path, so that it can be moved. The page's own address tells where it lies now.
// Returns that folder as a shell takes it, or null if the address does not tell or no shell would take it safely.
function runFolder({ protocol, host, pathname }) {
  if (protocol !== "file:" || host || !pathname.endsWith(`/${data.page}`)) return null;
  let path;
  try {
    path = decodeURIComponent(pathname.slice(0, -data.page.length - 1));
  } catch {
    return null;  // The name is not UTF-8.
  }
  // The page could not show these characters as they are, and shells differ on a backslash.
  if (!path || /[\p{C}\p{Zl}\p{Zp}\\]/u.test(path)) return null;
  // Both of Windows's shells take double quotes, but expand some characters inside them.
  if (/^\/[a-z]:\//i.test(path)) return /["%!$`“”„]/.test(path) ? null : `"${path.slice(1)}"`;
  return /^[\w@%+=:,./-]+$/.test(path) ? path : `'${path.replaceAll("'", `'"'"'`)}'`;
}

function showCommand(row) {
  const folder = runFolder(location);
  const isLost = data.details[row.trial] === null;
  const command = isLost ? "" : `dse export ${folder ?? "."} --trial ${row.trial} -o model`;
  byId("command").parentElement.hidden = isLost;
  byId("where").textContent =
    isLost ? "Its file in trials/ is missing or damaged, so it cannot be exported."
      : folder ? "It works from any folder. The path is the run's, where this page lies."
        : "Run it in the run's folder, which holds run.json, or put that folder's path for the dot.";
  if (command === byId("command").textContent) return;
  byId("command").textContent = command;
  byId("copy").textContent = "Copy";
}

async function copyCommand() {
  const command = byId("command").textContent;
  let outcome = "Copied";
  try {
    await navigator.clipboard.writeText(command);
  } catch {
    // A page that is served without HTTPS has no clipboard of that kind.
    getSelection().selectAllChildren(byId("command"));
    if (!document.execCommand("copy")) outcome = "Press Ctrl-C";
  }
  if (command === byId("command").textContent) byId("copy").textContent = outcome;
}
