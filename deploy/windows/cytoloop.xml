<!-- For WinSW 2.12, saved beside this file as cytoloop.exe. %BASE% is their folder. -->
<service>
  <id>cytoloop</id>
  <name>cytoloop</name>
  <description>Live cell tracker</description>
  <executable>%BASE%\venv\Scripts\python.exe</executable>
  <arguments>-m cytoloop serve --config "%BASE%\cytoloop.toml" --data "%BASE%\data"</arguments>
  <env name="PYTHONUTF8" value="1"/>
  <startmode>Automatic</startmode>
  <!-- Windows repeats the last action for every further failure. -->
  <onfailure action="restart" delay="2 sec"/>
  <stoptimeout>30 sec</stoptimeout>
  <serviceaccount>
    <domain>NT AUTHORITY</domain>
    <user>LocalService</user>
  </serviceaccount>
  <logpath>%BASE%\data\logs</logpath>
  <log mode="roll-by-size">
    <sizeThreshold>10240</sizeThreshold>
    <keepFiles>8</keepFiles>
  </log>
</service>
