package redis

import (
	"strings"
	"sync"
)

// A class is what Warden does with a command.
type class int

const (
	unknown class = iota
	read
	write
	// costly changes nothing, but can hold up the whole server, which cannot be told to stop. It asks as a write does.
	costly
	administration
	connectionState
	script
	otherDatabase
	blockingWrite
)

// A subcommand follows its command after a "|", as in the server's own lists. A name with a dot is a module's.
const (
	reads = `
		DBSIZE DIGEST DUMP ECHO EXISTS EXPIRETIME INFO KEYS LASTSAVE PEXPIRETIME PING PTTL RANDOMKEY SCAN TIME TTL TYPE
		MEMORY|STATS MEMORY|USAGE OBJECT|ENCODING OBJECT|FREQ OBJECT|IDLETIME OBJECT|REFCOUNT
		PUBSUB|CHANNELS PUBSUB|NUMPAT PUBSUB|NUMSUB PUBSUB|SHARDCHANNELS PUBSUB|SHARDNUMSUB
		BITCOUNT BITFIELD_RO BITPOS GET GETBIT GETRANGE MGET STRLEN SUBSTR
		HEXISTS HEXPIRETIME HGET HGETALL HKEYS HLEN HMGET HPEXPIRETIME HPTTL HRANDFIELD HSCAN HSTRLEN HTTL HVALS
		LINDEX LLEN LPOS LRANGE
		SCARD SDIFF SINTER SINTERCARD SISMEMBER SMEMBERS SMISMEMBER SRANDMEMBER SSCAN SUNION
		ZCARD ZCOUNT ZDIFF ZINTER ZINTERCARD ZLEXCOUNT ZMSCORE ZRANDMEMBER ZRANGE ZRANGEBYLEX ZRANGEBYSCORE ZRANK
		ZREVRANGE ZREVRANGEBYLEX ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE ZUNION
		GEODIST GEOHASH GEOPOS GEORADIUSBYMEMBER_RO GEORADIUS_RO GEOSEARCH
		XINFO|CONSUMERS XINFO|GROUPS XINFO|STREAM XLEN XPENDING XRANGE XREAD XREVRANGE
		ARCOUNT ARGET ARGETRANGE ARGREP ARINFO ARLASTITEMS ARLEN ARMGET ARNEXT AROP ARSCAN
		VCARD VDIM VEMB VGETATTR VINFO VISMEMBER VLINKS VRANDMEMBER VRANGE VSIM
		JSON.ARRINDEX JSON.ARRLEN JSON.GET JSON.MGET JSON.OBJKEYS JSON.OBJLEN JSON.STRLEN JSON.TYPE`

	// PFCOUNT stores its result in the key, and TOUCH is only for its effect, though the server calls both reads.
	writes = `
		COPY DEL DELEX EXPIRE EXPIREAT FLUSHDB PERSIST PEXPIRE PEXPIREAT RENAME RENAMENX SORT TOUCH UNLINK
		PUBLISH SPUBLISH PFADD PFCOUNT PFMERGE
		APPEND BITFIELD BITOP DECR DECRBY GETDEL GETEX GETSET INCR INCRBY INCRBYFLOAT INCREX MSET MSETEX MSETNX
		PSETEX SET SETBIT SETEX SETNX SETRANGE
		HDEL HEXPIRE HEXPIREAT HGETDEL HGETEX HINCRBY HINCRBYFLOAT HMSET HPERSIST HPEXPIRE HPEXPIREAT HSET HSETEX HSETNX
		LINSERT LMOVE LMPOP LPOP LPUSH LPUSHX LREM LSET LTRIM RPOP RPOPLPUSH RPUSH RPUSHX
		SADD SDIFFSTORE SINTERSTORE SMOVE SPOP SREM SUNIONSTORE
		ZADD ZDIFFSTORE ZINCRBY ZINTERSTORE ZMPOP ZPOPMAX ZPOPMIN ZRANGESTORE ZREM ZREMRANGEBYLEX ZREMRANGEBYRANK
		ZREMRANGEBYSCORE ZUNIONSTORE
		GEOADD GEORADIUS GEORADIUSBYMEMBER GEOSEARCHSTORE
		XACK XACKDEL XADD XAUTOCLAIM XCFGSET XCLAIM XDEL XDELEX XNACK XREADGROUP XSETID XTRIM
		XGROUP|CREATE XGROUP|CREATECONSUMER XGROUP|DELCONSUMER XGROUP|DESTROY XGROUP|SETID
		ARDEL ARDELRANGE ARINSERT ARMSET ARRING ARSEEK ARSET VADD VREM VSETATTR
		JSON.ARRAPPEND JSON.ARRINSERT JSON.ARRPOP JSON.ARRTRIM JSON.CLEAR JSON.DEL JSON.FORGET JSON.MERGE JSON.MSET
		JSON.NUMINCRBY JSON.SET JSON.STRAPPEND JSON.TOGGLE`

	costlyReads = `LCS SORT_RO`

	// The lists below only choose the words of a refusal. RESTORE has the server trust a raw image of a value.
	administrationCommands = `
		ACL BGREWRITEAOF BGSAVE CLIENT CLUSTER COMMAND CONFIG DEBUG FAILOVER FUNCTION HOTKEYS LATENCY MIGRATE MODULE
		PFDEBUG PFSELFTEST REPLCONF REPLICAOF RESTORE RESTORE-ASKING ROLE SAVE SCRIPT SHUTDOWN SLAVEOF SLOWLOG
		TRIMSLOTS XIDMPRECORD`
	connectionCommands = `
		ASKING AUTH DISCARD EXEC HELLO MONITOR MULTI PSUBSCRIBE PSYNC PUNSUBSCRIBE QUIT READONLY READWRITE RESET
		SSUBSCRIBE SUBSCRIBE SUNSUBSCRIBE SYNC UNSUBSCRIBE UNWATCH WAIT WAITAOF WATCH`
	scriptCommands        = `EVAL EVALSHA EVALSHA_RO EVAL_RO FCALL FCALL_RO`
	otherDatabaseCommands = `FLUSHALL MOVE SELECT SWAPDB`
	blockingWrites        = `BLMOVE BLMPOP BLPOP BRPOP BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN`
)

// classes is built at first use, so that it costs Warden's start nothing.
var classes = sync.OnceValue(func() map[string]class {
	table := map[string]class{}
	for class, names := range map[class]string{
		read: reads, write: writes, costly: costlyReads, administration: administrationCommands,
		connectionState: connectionCommands, script: scriptCommands, otherDatabase: otherDatabaseCommands,
		blockingWrite: blockingWrites,
	} {
		for name := range strings.FieldsSeq(names) {
			table[name] = class
		}
	}
	return table
})

// classify returns the table's name for the command that words begin with, or "" and unknown.
func classify(words []string) (verb string, _ class) {
	if len(words) == 0 || strings.Contains(words[0], "|") {
		return "", unknown
	}
	name := upper(words[0])
	if classes()[name] == unknown && len(words) > 1 {
		name += "|" + upper(words[1])
	}
	if classes()[name] == unknown {
		return "", unknown
	}
	return strings.Replace(name, "|", " ", 1), classes()[name]
}

// upper changes only ASCII letters, as the server does when it looks a word up.
func upper(word string) string {
	letters := []byte(word)
	for i, letter := range letters {
		if 'a' <= letter && letter <= 'z' {
			letters[i] = letter - 'a' + 'A'
		}
	}
	return string(letters)
}
