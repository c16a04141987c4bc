#!/bin/sh
# Asks on your phone through an ntfy server. Needs curl and jq.
#
#   warden config set approval.command -- /path/to/ntfy.sh https://ntfy.example.com/LONG-RANDOM-TOPIC
#
# Whoever can read the topic sees your calls and can approve them, so use a
# server with access control, or at least a topic that nobody can guess.
#
# Exit status 0 approves, 1 denies, and 2 is no answer.

topic=${1:?usage: ntfy.sh TOPIC_URL}
question=$(cat)
id=$(printf '%s' "$question" | jq -er .id) || exit 2

# jq quotes the agent's text, so it can neither break the JSON nor fake a line.
message=$(printf '%s' "$question" | jq -c --arg topic "$topic" '
  def shown: (if length > 500 then .[:500] + "... [more left out]" else . end)
    | gsub("\\p{Cf}|\\p{Zl}|\\p{Zp}"; "\ufffd") | tojson;
  def button($name): {action: "http", "label": $name, url: "\($topic)-answers", body: "\($name) \(.id)", clear: true};
  {
    topic: ($topic | split("/") | last),
    title: "Warden: \(.method) on \(.preset)?",
    message: ([
      "Client: \(.client | shown) in \(.folder | shown)",
      "Call: \(.method) \(.host) \(.path | shown)",
      "Query: \(.query | join("&") | shown)",
      "Body: \(.body | shown)",
      if .window_seconds > 0
      then "Approving also allows, for \(.window_seconds) s: \(.window_covers | shown)"
      else empty end
    ] | join("\n")),
    actions: [button("Approve"), button("Deny")]
  }') || exit 2
printf '%s' "$message" | curl -fsS --data-binary @- "${topic%/*}" >/dev/null || exit 2

# Warden ends this script when the question is answered elsewhere, or expires.
while answers=$(curl -fsS "$topic-answers/raw?poll=1&since=10m"); do
  if printf '%s\n' "$answers" | grep -qxF "Deny $id"; then
    exit 1
  fi
  if printf '%s\n' "$answers" | grep -qxF "Approve $id"; then
    exit 0
  fi
  sleep 5
done
exit 2
