# A stdio MCP server with prompts, resources, instructions and requests of its own. It logs what it gets to wiki.log.
# With $1 = modern it has no `initialize`. It starts only once there is no file `hold`, and fails while there is `broken`.
echo started >>wiki.starts
while [ -e hold ]; do sleep 0.02; done
[ -e broken ] && exit 3
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
refuse() { printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"%s"}}\n' "$id" "$1"; }
say() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
tool() { printf '{"name":"%s","inputSchema":{"type":"object"}%s}' "$1" "$2"; }
# Sends a request, and gives its answer as the result.
relay() {
  printf '{"jsonrpc":"2.0","id":"ours",%s}\n' "$1"
  IFS= read -r answer
  reply "{\"content\":[],\"structuredContent\":$answer}"
}
about='"capabilities":{"tools":{},"prompts":{},"resources":{}},"instructions":"Pages are in LATIN."'
question='"method":"elicitation/create","params":{"mode":"form","message":"Which space?","requestedSchema":{"type":"object","properties":{"answer":{"type":"string","enum":["Red","Blue"]}}}}'
while IFS= read -r line; do
  printf '%s\n' "$line" >>wiki.log
  id=${line#*\"id\":}
  id=${id%%[,\}]*}
  case $1$line in
    *'"notifications/'*) ;;
    modern*'"initialize"'*) refuse "no such method" ;;
    *'"initialize"'*) reply "{\"protocolVersion\":\"2025-11-25\",$about,\"serverInfo\":{\"name\":\"wiki\",\"version\":\"1\"}}" ;;
    *'"server/discover"'*) reply "{\"resultType\":\"complete\",\"supportedVersions\":[\"2026-07-28\"],$about,\"ttlMs\":0,\"cacheScope\":\"private\"}" ;;
    *'"tools/list"'*) reply "{\"tools\":[$(tool where),$(tool ask),$(tool long),$(tool crash),$(tool late),$(tool research ',"execution":{"taskSupport":"required"}')]}" ;;
    *'"prompts/list"'*) reply '{"prompts":[{"name":"Triage","description":"Sorts a bug","arguments":[{"name":"bug","required":true},{"name":"note"}]}]}' ;;
    *'"prompts/get"'*) reply '{"messages":[{"role":"user","content":{"type":"text","text":"TRIAGE-STEPS"}}]}' ;;
    *'"resources/list"'*'"cursor"'*) reply '{"resources":[{"uri":"wiki://faq","name":"faq"}]}' ;;
    *'"resources/list"'*) reply '{"resources":[{"uri":"wiki://home","name":"home"}],"nextCursor":"2"}' ;;
    *'"resources/templates/list"'*) reply '{"resourceTemplates":[{"uriTemplate":"wiki://{page}","name":"page"}]}' ;;
    *'"resources/read"'*) reply '{"contents":[{"uri":"wiki://home","blob":"SE9NRS1QQUdF"}]}' ;;
    *'"name":"where"'*) relay '"method":"roots/list"' ;;
    *'"inputResponses"'*) say Thanks ;;
    modern*'"name":"ask"'*) reply "{\"resultType\":\"input_required\",\"requestState\":\"STATE\",\"inputRequests\":{\"space\":{$question}}}" ;;
    *'"name":"ask"'*) relay "$question" ;;
    *'"name":"long"'*) numbers=$(seq -s, 100000 130000) && say "[${numbers%,}]" ;;
    *'"name":"crash"'*) exit 1 ;;
    *'"name":"late"'*) refuse "Tool late requires task augmentation" ;;
    *) refuse "no such method" ;;
  esac
done
