"""How the chat and its login page look. Nothing here loads from another site."""

import html

CHAT_CSS = """
.gradio-container .main { max-width: 52rem !important; margin: 0 auto; padding: 1rem !important; }
footer { display: none !important; }
#header { align-items: center; flex-wrap: nowrap; }
#header .html-container { padding: 0; }
#header h1 { margin: 0; font-size: 1.25rem; overflow-wrap: anywhere; }
#header button { white-space: nowrap; }
#conversation { border: none !important; background: none; }
#conversation .bubble-wrap { background: none; }
#conversation .icon-button-wrapper, #conversation > .wrap, #message > .wrap { display: none; }
#conversation .placeholder { opacity: .6; text-align: center; }
#conversation .message-row { margin: .4rem 0; max-width: 100%; }
#conversation .user-row { max-width: 85%; }
#conversation .bot { border: none; background: none; box-shadow: none; padding-left: .25rem; }
#conversation .user { border: none; border-radius: 1rem; box-shadow: none; padding: .5rem 1rem; }
#conversation .message { opacity: 1; }
#conversation .prose { font-size: 15px; opacity: 1; white-space: normal; }
#conversation .prose > :first-child { margin-top: 0; }
#conversation .prose > :last-child { margin-bottom: 0; }
#conversation ul { list-style: disc outside; padding-left: 1.5rem; }
#conversation ol { list-style-position: outside; padding-left: 1.5rem; }
#conversation .typed { white-space: pre-wrap; }
#conversation .notice { border-left: 3px solid #f59e0b; padding: .25rem .75rem; background: #f59e0b1a; }
#conversation :is(.waiting, .stopped)::after { content: "Stopped."; opacity: .6; }
.column:has(.stop-button) .waiting::after { content: "• • •" !important; animation: pulse 1.5s infinite; }
#message textarea { padding: .4rem; background: none; font-size: 15px; }
#message button { min-width: 4.5rem; background: var(--primary-600); color: white; }
#message .stop-button { background: var(--neutral-600); }
@keyframes pulse { 50% { opacity: .2; } }
"""

_LOGIN_CSS = """
:root { color-scheme: light dark; font: 15px system-ui, sans-serif; }
body { display: grid; place-items: center; min-height: 90vh; margin: 0; }
form, label { display: grid; gap: .4rem; }
form { gap: 1rem; width: min(20rem, 90vw); }
h1 { margin: 0 0 .5rem; font-size: 1.4rem; overflow-wrap: anywhere; }
input, button { padding: .65rem .8rem; border: 1px solid #94a3b880; border-radius: .6rem; font: inherit; }
button { border: none; background: #2563eb; color: white; font-weight: 600; cursor: pointer; }
p { min-height: 3em; margin: 0; color: light-dark(#b91c1c, #fca5a5); }
"""


def login_page(title: str, problem: str = "") -> str:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{html.escape(title)}</title>
<style>{_LOGIN_CSS}</style>
<form method="post" action="/login">
  <h1>{html.escape(title)}</h1>
  <label>Username <input name="username" autocomplete="username" autocapitalize="none" autofocus></label>
  <label>Password <input name="password" type="password" autocomplete="current-password" required></label>
  <button>Sign in</button>
  <p role="alert">{html.escape(problem)}</p>
</form>
</html>"""
