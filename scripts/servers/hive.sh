# HiveServer2 4.0.1 from Maven Central, with Derby as its metastore and Tez in its own process.
# It runs on Java 8, which micromamba installs.
default_port=10000
java=$programs/java-8

download() {
  from_conda "$java" --no-deps openjdk=8
  from_maven -DexcludeArtifactIds=hadoop-client-api,slf4j-reload4j
}

start() {
  install_once download
  mkdir conf
  # The metastore reads its settings only from this file.
  {
    echo '<configuration>'
    while IFS== read -r key value; do echo "<property><name>$key</name><value>$value</value></property>"; done <<END
hive.server2.thrift.bind.host=127.0.0.1
hive.server2.thrift.port=$port
hive.server2.webui.port=0
hive.server2.enable.doAs=false
hive.server2.tez.initialize.default.sessions=false
hive.notification.event.poll.interval=0s
hive.scheduled.queries.executor.enabled=false
hive.materializedview.rewriting=false
hive.server2.materializedviews.registry.impl=DUMMY
hive.metastore.schema.verification=false
hive.metastore.warehouse.dir=$folder/warehouse
hive.exec.scratchdir=$folder/scratch
datanucleus.schema.autoCreateAll=true
hive.execution.engine=tez
hive.jar.directory=$folder/jars
hive.user.install.directory=$folder/user
tez.local.mode=true
tez.local.mode.without.network=true
tez.ignore.lib.uris=true
tez.runtime.optimize.local.fetch=true
tez.staging-dir=$folder/tez
END
    echo '</configuration>'
  } >conf/hive-site.xml
  grep -v '>[^t][a-z]*\.[^<]*</name>' conf/hive-site.xml >conf/tez-site.xml
  mkdir tmp
  spawn "$java/bin/java" -Xmx2g -XX:TieredStopAtLevel=1 -Dfile.encoding=UTF-8 -Djava.io.tmpdir="$folder/tmp" \
    -cp "conf:$installed/hive-exec-4.0.1.jar:$installed/log4j-1.2-api-2.18.0.jar:$installed/*" \
    org.apache.hive.service.server.HiveServer2
  await listens "$port"
}
