# Hive 4.0.1 from Maven Central: HiveServer2 with Derby as its metastore, Tez on a YARN of one node, and an LLAP daemon
# with its ZooKeeper. Tez's local mode would be lighter, but it prunes no partitions, counts no bytes and ignores a cancel.
#
# Tez and LLAP always listen on every interface. So all run in a network namespace that has only loopback, and socat
# passes HiveServer2's port through. This needs `ip`, and the right to make user namespaces.
# micromamba installs Java 8 and socat.
default_port=10000
installed=$programs/hive-4.0.1
java_home=$programs/java-8
socat=$programs/socat/bin/socat
# Hive's bundle and its bridge for logging must come before the libraries that they replace.
class_path=$folder/conf:$installed/hive-exec-4.0.1.jar:$installed/log4j-1.2-api-2.18.0.jar:$installed/*
# Each session starts JVMs of its own, so these favour a quick start and a small heap.
java_options=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms64m -Xverify:none -Dfile.encoding=UTF-8)
java=("$java_home/bin/java" "${java_options[@]}" "-Djava.io.tmpdir=$folder/tmp" -cp "$class_path")

download() {
  from_conda "$java_home" --no-deps openjdk=8
  from_conda "$programs/socat" socat
  from_maven -DexcludeArtifactIds=hadoop-client-api,slf4j-reload4j
  # A metastore that creates its tables as it goes lacks those for statistics, so Hive's own script makes them all.
  tar --extract --file "$installed"/hive-*-bin.tar.gz --strip-components 1 --wildcards '*/upgrade/derby'
  METASTORE_HOME=$folder "${java[@]}" org.apache.hadoop.hive.metastore.tools.schematool.MetastoreSchemaTool \
    -initSchema -dbType derby >>log 2>&1
  rm -rf scripts "$installed"/hive-*-bin.tar.gz "$installed/metastore_db"
  mv metastore_db "$installed"
}

start() {
  mkdir conf tmp
  install_once download
  cp -r "$installed/metastore_db" .
  configure
  # YARN's containers leave the process group, and end with the namespace of process ids.
  JAVA_HOME=$java_home spawn unshare --map-root-user --net --uts --pid --fork --mount-proc \
    bash -ec "$(declare -p java socat port && declare -f listens cluster); cluster"
  spawn "$socat" "TCP-LISTEN:$port,bind=127.0.0.1,reuseaddr,nodelay,fork" UNIX-CONNECT:hive.socket
  await logged 'Registered with ResourceManager'
  await logged 'Started LlapDaemon'
  await test -S hive.socket
}

# Runs in the namespaces, until one of its programs ends.
cluster() {
  ip link set lo up
  hostname localhost
  "${java[@]}" -Xmx128m -Dzookeeper.admin.enableServer=false org.apache.zookeeper.server.ZooKeeperServerMain 2181 zk &
  "${java[@]}" -Xmx256m org.apache.hadoop.yarn.server.resourcemanager.ResourceManager &
  "${java[@]}" -Xmx256m org.apache.hadoop.yarn.server.nodemanager.NodeManager &
  "${java[@]}" -Xmx2560m org.apache.hadoop.hive.llap.daemon.impl.LlapDaemon &
  # Derby need not wait for the disk, since each start begins with an empty catalog.
  "${java[@]}" -Xmx2g -Dderby.system.durability=test org.apache.hive.service.server.HiveServer2 &
  {
    until listens "$port"; do sleep 0.25; done
    "$socat" UNIX-LISTEN:hive.socket,fork "TCP:127.0.0.1:$port,nodelay"
  } &
  wait -n
}

# Turns lines of `key=value` into conf/NAME-site.xml.
write_site() {
  {
    echo '<configuration>'
    while IFS== read -r key value; do echo "<property><name>$key</name><value>$value</value></property>"; done
    echo '</configuration>'
  } >"conf/$1-site.xml"
}

configure() {
  # Derby overflows its stack on one INSERT for a thousand partitions, so the batches are small. It would take
  # seconds to add up their statistics for each query, so the sums are cached.
  # LLAP's cache is on the heap, because filling one outside it takes Hadoop's native library, which Maven lacks.
  write_site hive <<END
hive.server2.thrift.bind.host=127.0.0.1
hive.server2.thrift.port=$port
hive.server2.webui.port=0
hive.server2.enable.doAs=false
hive.server2.tez.initialize.default.sessions=false
hive.notification.event.poll.interval=0s
hive.scheduled.queries.executor.enabled=false
hive.materializedview.rewriting=false
hive.server2.materializedviews.registry.impl=DUMMY
hive.metastore.warehouse.dir=$folder/warehouse
hive.metastore.direct.sql.batch.size=100
hive.metastore.aggregate.stats.cache.enabled=true
hive.exec.scratchdir=$folder/scratch
hive.jar.directory=$folder/jars
hive.user.install.directory=$folder/user
hive.execution.engine=tez
hive.tez.container.size=1024
hive.zookeeper.quorum=localhost
hive.llap.daemon.service.hosts=@llap
hive.llap.daemon.work.dirs=$folder/llap
hive.llap.daemon.num.executors=2
hive.llap.daemon.memory.per.instance.mb=1600
hive.llap.io.memory.size=512Mb
hive.llap.io.allocator.direct=false
hive.exec.submit.local.task.via.child=false
hadoop.tmp.dir=$folder/tmp
mapreduce.jobtracker.staging.root.dir=$folder/tmp/staging
END
  cp conf/hive-site.xml conf/llap-daemon-site.xml
  # A session keeps some containers while others take their turns, or each query would start JVMs.
  write_site tez <<END
tez.ignore.lib.uris=true
tez.cluster.additional.classpath.prefix=$class_path
tez.am.resource.memory.mb=512
tez.am.launch.cmd-opts=${java_options[*]}
tez.task.launch.cmd-opts=${java_options[*]}
tez.am.session.min.held-containers=2
tez.runtime.io.sort.mb=32
tez.runtime.unordered.output.buffer.size-mb=16
tez.am.tez-ui.webservice.enable=false
END
  # The node offers more memory than its containers use, so that no session waits for another's idle ones.
  write_site yarn <<END
yarn.resourcemanager.hostname=localhost
yarn.resourcemanager.scheduler.class=org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler
yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=100
yarn.scheduler.minimum-allocation-mb=512
yarn.nodemanager.aux-services=mapreduce_shuffle
yarn.nodemanager.local-dirs=$folder/yarn
yarn.nodemanager.log-dirs=$folder/containers
yarn.nodemanager.resource.memory-mb=65536
yarn.nodemanager.container-monitor.enabled=false
yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage=100
END
  cat >conf/log4j2.properties <<END
appender.console.type=Console
appender.console.name=console
appender.console.layout.type=PatternLayout
appender.console.layout.pattern=%d %p %c{1}: %m%n
rootLogger.level=INFO
rootLogger.appenderRef.console.ref=console
END
  cp conf/log4j2.properties conf/llap-daemon-log4j2.properties
}
