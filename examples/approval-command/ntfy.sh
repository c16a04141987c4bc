#!/bin/sh
# Asks on your phone through an ntfy server. Needs curl and jq.
#
#   warden config set approval.command -- /path/to/ntfy.sh https://ntfy.example.com/LONG-RANDOM-TOPIC
#
# Whoever can read the topic sees your calls and can approve them, so use a
# server with access control, or at least a topic that nobody can guess.
#
# A question that is too long to be shown whole can only be denied here.
#
# Exit status 0 approves, 1 denies, and 2 is no answer.

topic=${1:?usage: ntfy.sh TOPIC_URL}
question=$(cat)
id=$(printf '%s' "$question" | jq -er .id) || exit 2

# jq quotes the agent's text, so it can neither break the JSON nor fake a line.
message=$(printf '%s' "$question" | jq -c --arg topic "$topic" '
  def quoted: tojson | gsub("\\p{Cc}|\\p{Cf}|\\p{Zl}|\\p{Zp}"; "\ufffd");
  def button($name): {action: "http", "label": $name, url: "\($topic)-answers", body: "\($name) \(.id)", clear: true};

  # Each kind of preset has keys of its own, so every key is shown unless it is named here.
  def facts:
    del(.id, .time, .client_id, .body_bytes, .read, .stamp, .always_key, .window_seconds, .window_covers)
    | del(.sentence, .window_sentence, .body_readable)
    | to_entries[]
    | .key as $key
    | .value | if type == "array" then .[] else tostring end
    | select(. != "")
    | "\($key): \(.[:3000] | quoted)";
  def window:
    select(.window_seconds > 0)
    | "Approving also allows, for \(.window_seconds) s: \(.window_sentence // .window_covers | quoted)";
  def sentence: .sentence // empty | quoted;
  # The readable form stands for all of the body, so it takes its place.
  def rest:
    if .body_readable
    then (del(.body) | facts), "body, decoded:", (.body_readable[:3000] | split("\n")[] | quoted)
    else facts end;

  ([sentence, window, rest] | join("\n")) as $text
  # The whole message must stay within the 4 KiB that ntfy takes.
  | ($text | tojson | utf8bytelength < 3000) as $fits
  | {topic: ($topic | split("/") | last)}
  + if $fits
    then {title: "Warden: approve this call?", message: $text, actions: [button("Approve"), button("Deny")]}
    else {
      title: "Warden: too long to approve here; run warden approve",
      message: ($text[:700] + "... [more left out]"),
      actions: [button("Deny")]
    } end') || exit 2
printf '%s' "$message" | curl -fsS --data-binary @- "${topic%/*}" >/dev/null || exit 2
can_approve=$(printf '%s' "$message" | jq 'any(.actions[]; .["label"] == "Approve")')

# Warden ends this script when the question is answered elsewhere, or expires.
while answers=$(curl -fsS "$topic-answers/raw?poll=1&since=10m"); do
  if printf '%s\n' "$answers" | grep -qxF "Deny $id"; then
    exit 1
  fi
  if [ "$can_approve" = true ] && printf '%s\n' "$answers" | grep -qxF "Approve $id"; then
    exit 0
  fi
  sleep 5
done
exit 2
