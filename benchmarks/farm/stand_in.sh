#!/bin/bash
# A stand-in for the Claude CLI that costs almost nothing: it writes a file and closes its case.
[[ " $* " == *" --version "* ]] && echo "0.0.0 (stand-in)" && exit
read -r -d '' prompt
echo changed >> notes.txt
answer="Case ${prompt//[!0-9]/} is closed."
printf -v page '%08000d' 0
echo '{"type":"system","subtype":"init","skills":["cases"],"model":"stand-in"}'
echo '{"type":"assistant","message":{"id":"1","content":[{"type":"tool_use","id":"a","name":"Skill","input":{"skill":"cases"}}]}}'
echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a","content":"'"$page"'"}]}}'
echo '{"type":"assistant","message":{"id":"2","content":[{"type":"text","text":"'"$answer"'"}]}}'
echo '{"type":"result","subtype":"success","is_error":false,"result":"'"$answer"'","total_cost_usd":0.001,"usage":{}}'
